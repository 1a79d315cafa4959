"""One connection to live video, read by FFmpeg as compressed packets."""

import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import av

from skysweep.errors import InputError, ServiceError
from skysweep.sources.addresses import Address
from skysweep.sources.parameter_sets import CODECS, ParameterSets
from skysweep.sources.udp import UdpFeed
from skysweep.telemetry.klv import KlvDecoder
from skysweep.telemetry.pose import Pose
from skysweep.video.reader import Codec

TIMEOUT_S = 5.0
"""A source that sends nothing for this long has dropped."""

# With the format forced and these protocols alone, nothing that a source sends can name a file or a playlist.
_INPUTS = {
    "rtsp": (
        "rtsp",
        {"protocol_whitelist": "tcp", "rtsp_transport": "tcp", "allowed_media_types": "video+data"},
    ),
    "rtmp": ("flv", {"protocol_whitelist": "rtmp,tcp", "rtmp_enhanced_codecs": "hvc1"}),
    "udp": ("mpegts", {"protocol_whitelist": "none"}),
}
_PROBING = {"analyzeduration": "1000000", "fpsprobesize": "0"}


class Arrival(NamedTuple):
    """A compressed frame as it came."""

    stream_time_s: float
    arrived_at: float
    data: bytes
    codec: Codec | None
    """Set only on a keyframe that decoding can start from."""


class Connection:
    """Opening raises `ServiceError` for a source out of reach, and `InputError` for one of no use."""

    def __init__(self, address: Address, feed: UdpFeed | None) -> None:
        """`feed` brings the bytes of a UDP address."""
        self.ended_by = "the stream ended"
        self._shares_clock = address.scheme != "rtsp"  # RTP times each stream from a start of its own.
        form, options = _INPUTS[address.scheme]
        try:
            self._container = av.open(
                feed or address.url,
                "r",
                format=form,
                container_options={**options, **_PROBING},
                timeout=None if feed else TIMEOUT_S,
                metadata_errors="replace",
            )
        except av.FFmpegError as error:
            raise ServiceError(_cause(error)) from None  # FFmpeg's error quotes the whole URL.
        videos = [each for each in self._container.streams.video if each.codec_context is not None]
        usable = [each for each in videos if each.codec_context.name in CODECS]
        if not usable:
            found = videos[0].codec_context.name if videos else "no video"
            self.close()
            raise InputError(f"the stream holds {found}: send H.264 or H.265")
        self._video = usable[0]

    def close(self) -> None:
        self._container.close()

    def read(self, stop: threading.Event) -> Iterator[Arrival | Pose]:
        """Frames and KLV poses, by the stream's own clock, until the link drops or `stop` is set."""
        context = self._video.codec_context
        sets = ParameterSets(context.name, context.extradata or b"")
        decoders = {each.index: KlvDecoder() for each in self._container.streams.data}
        time_s, place_s, frame_at = 0.0, 0.0, time.monotonic()
        try:
            packets: Iterator[Any] = self._container.demux()
            for packet in packets:
                stated_s = None if packet.pts is None else float(packet.pts * packet.time_base)
                if packet.size and packet.stream.index == self._video.index:
                    time_s, frame_at = time_s if stated_s is None else stated_s, time.monotonic()
                    place_s = time_s if packet.dts is None else float(packet.dts * packet.time_base)
                    if packet.has_sidedata("new_extradata"):
                        sets.replace(bytes(packet.get_sidedata("new_extradata")))
                    data = bytes(packet)
                    yield Arrival(
                        time_s, time.time(), data, sets.codec_at(data) if packet.is_keyframe else None
                    )
                elif packet.size and (decoder := decoders.get(packet.stream.index)):
                    # Asynchronous KLV has no time but its place among the frames.
                    pose_s = stated_s if stated_s is not None and self._shares_clock else place_s
                    yield from decoder.feed(bytes(packet), pose_s)
                if stop.is_set():
                    return
                # An encoder that restarts may number its streams anew, which only a new connection sees.
                if time.monotonic() - frame_at > TIMEOUT_S:
                    self.ended_by = f"no video came for {TIMEOUT_S:g} s"
                    return
        except av.FFmpegError as error:
            self.ended_by = _cause(error)


def _cause(error: av.FFmpegError) -> str:
    return f"nothing came for {TIMEOUT_S:g} s" if isinstance(error, av.ExitError) else str(error.strerror)
