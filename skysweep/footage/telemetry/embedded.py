"""Telemetry inside a video file: a KLV stream, or subtitles."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Stream

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.formats.klv_files import KlvRecording
from skysweep.footage.telemetry.formats.srt import parse_srt
from skysweep.footage.telemetry.klv import KEY_TAIL
from skysweep.footage.telemetry.record import Telemetry, VideoClock
from skysweep.footage.video.reader import creation_time, open_container

_CUES_A_BLOCK = 2000
_SNIFF_BYTES = 4 * 2**20


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with open_container(path) as video:
            yield video
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a video, or a damaged one ({error.strerror})") from error


def read_clock(path: Path, zone: tzinfo | None) -> VideoClock:
    with _opened(path) as video:
        return VideoClock((video.duration or 0) / av.time_base, creation_time(video, zone))


def read_embedded(path: Path) -> Telemetry:
    """Gives empty telemetry, from the header alone, if the video has neither stream."""
    with _opened(path) as video:
        data = [stream for stream in video.streams if stream.type in ("data", "unknown")]
        klv = [stream for stream in data if getattr(stream, "name", None) == "klv"]
        if klv or (data and video.format.name == "mpegts" and _mentions_klv(path)):
            return _read_klv(video, klv or data, path)
        if video.streams.subtitles:
            try:
                return parse_srt(_subtitles(video), path)
            except InputError as error:  # The subtitles may be ordinary captions.
                return Telemetry(notes=[f"in its subtitles, {str(error).removeprefix(f'{path}: ')}"])
        if any("dji meta" in stream.metadata.get("handler_name", "").lower() for stream in data):
            note = "DJI's own data stream is not read; turn on video subtitles in the aircraft"
            return Telemetry(notes=[note])
    return Telemetry()


def _mentions_klv(path: Path) -> bool:
    """Looks for KLV in the bytes, because some multiplexers do not label the stream."""
    with path.open("rb") as file:
        return KEY_TAIL in file.read(_SNIFF_BYTES)


def _origin_s(video: InputContainer) -> float:
    """The time of the first frame, from which the video reader counts."""
    pictures = video.streams.video
    return float((pictures[0].start_time or 0) * (pictures[0].time_base or 0)) if pictures else 0.0


def _packets(video: InputContainer, streams: list[Stream]) -> Iterator[tuple[float, "av.Packet[Stream]"]]:
    """Each packet with its video time, or NaN. Damage ends them quietly, as the video reader reports it."""
    origin_s = _origin_s(video)
    for stream in video.streams:
        if stream not in streams:
            stream.discard = av.stream.Discard.all
    try:
        for packet in video.demux(*streams):
            if packet.size:
                known = packet.pts is not None and packet.time_base is not None
                yield float((packet.pts or 0) * packet.time_base) - origin_s if known else np.nan, packet
    except (av.FFmpegError, IndexError):  # PyAV raises the second for a stream that appears midway.
        return


def _subtitles(video: InputContainer) -> Iterator[bytes]:
    """The first subtitle stream, as the text of an SRT file."""
    stream, cues = video.streams.subtitles[0], list[bytes]()
    counted = stream.codec_context is not None and stream.codec_context.name == "mov_text"
    for time_s, packet in _packets(video, [stream]):
        text = bytes(packet)
        if counted:
            text = text[2 : 2 + int.from_bytes(text[:2])]
        if text.strip() and time_s >= 0:
            minutes, seconds = divmod(round(time_s, 3), 60)
            cues.append(b"%d:%02d:%06.3f --> \n%s\n\n" % (*divmod(minutes, 60), seconds, text))
        if len(cues) == _CUES_A_BLOCK:
            yield b"".join(cues)
            cues.clear()
    yield b"".join(cues)


def _read_klv(video: InputContainer, streams: list[Stream], path: Path) -> Telemetry:
    pictures: list[Stream] = [*video.streams.video[:1]]
    frames, places = array("d"), array("d")

    def pieces() -> Iterator[tuple[float, bytes]]:
        chosen = None
        for time_s, packet in _packets(video, streams + pictures):
            if packet.stream in pictures:
                if packet.pos is not None and not np.isnan(time_s):
                    frames.extend((packet.pos, time_s))
            elif chosen == packet.stream_index or (chosen is None and KEY_TAIL in bytes(packet)):
                chosen = packet.stream_index  # A second KLV stream would be another sensor's.
                places.extend((packet.pos or (places[-2] if places else 0), time_s))
                yield len(places) // 2 - 1, bytes(packet)

    recording = KlvRecording(pieces(), path)
    positions, shown_s = np.reshape(places, (-1, 2))[recording.columns["time_s"].astype(int)].T
    exact = not np.isnan(shown_s).any()
    if not exact and frames:  # A packet with no time belongs with the frame that follows it in the file.
        frame_positions, frame_times_s = np.sort(np.reshape(frames, (-1, 2)), axis=0).T
        following = frame_positions.searchsorted(positions).clip(max=len(frame_positions) - 1)
        shown_s = np.where(np.isnan(shown_s), frame_times_s[following], shown_s)
    elif not exact:
        shown_s = recording.stamps - recording.stamps[0]
    return recording.beside_video(shown_s, exact)
