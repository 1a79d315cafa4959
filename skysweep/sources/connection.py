"""One connection to live video, read by FFmpeg as compressed packets."""

import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import av

from skysweep.core.errors import InputError, ServiceError
from skysweep.footage.telemetry.klv import KlvDecoder
from skysweep.footage.video.reader import Codec
from skysweep.geo.pose import Pose
from skysweep.sources.addresses import Address
from skysweep.sources.parameter_sets import CODECS, ParameterSets
from skysweep.sources.udp import UdpReader

TIMEOUT_S = 5.0
"""A source that sends nothing for this long has dropped."""
SILENCE = f"nothing came for {TIMEOUT_S:g} s"
JUMP_S = 2.0
"""A larger step in timestamps is a break, since B-frames are never this far out of order."""

_FRAME_TIMEOUT_S = 2 * TIMEOUT_S
"""A source that sends data but no frame for this long has dropped."""
_MAX_USELESS_KEYFRAMES = 3
_NOT_MPEG_TS = "data comes, but it holds no video in MPEG-TS"

_RTSP_OPTIONS = {"protocol_whitelist": "tcp", "rtsp_transport": "tcp", "allowed_media_types": "video+data"}
# With the format forced and these protocols alone, nothing that a source sends can name a file or a playlist.
_INPUTS = {
    "rtsp": ("rtsp", _RTSP_OPTIONS),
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

    def __init__(self, address: Address, udp: UdpReader | None) -> None:
        """`udp` brings the bytes of a UDP address."""
        self.ended_by = SILENCE if udp else "the stream ended"
        self._shares_clock = address.scheme != "rtsp"  # RTP times each stream from a start of its own.
        self._udp = udp
        self._expect_frames()
        form, options = _INPUTS[address.scheme]
        try:
            self._container = av.open(
                udp or address.url,
                "r",
                format=form,
                container_options={**options, **_PROBING},
                timeout=None if udp else TIMEOUT_S,
            )
        except av.FFmpegError as error:  # The error is not chained, since it quotes the whole URL.
            if udp:
                raise InputError(_NOT_MPEG_TS) from None
            refused = isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError)
            raise (InputError if refused else ServiceError)(_cause(error)) from None
        videos = [each for each in self._container.streams.video if each.codec_context is not None]
        usable = [each for each in videos if each.codec_context.name in CODECS]
        if not usable:
            found = videos[0].codec_context.name if videos else "no video"
            self.close()
            raise InputError(f"the stream holds {found}: send H.264 or H.265")
        self._video = usable[0]
        self._sets = ParameterSets(self._video.codec_context.name, self._video.codec_context.extradata or b"")
        self._time_s = self._place_s = 0.0
        self._useless_keyframes = 0

    def close(self) -> None:
        self._container.close()

    def read(self, stop: threading.Event) -> Iterator[Arrival | Pose]:
        """Frames and KLV poses, by the stream's own clock, until the link drops or `stop` is set."""
        decoders = {each.index: KlvDecoder() for each in self._container.streams.data}
        self._expect_frames()
        try:
            for packet in self._container.demux():
                if packet.size and packet.stream_index == self._video.index:
                    yield self._arrival(packet)
                elif packet.size and (decoder := decoders.get(packet.stream_index)):
                    # Asynchronous KLV has no time but its place among the frames.
                    time_s = _seconds(packet, packet.pts if self._shares_clock else None, self._place_s)
                    yield from decoder.feed(bytes(packet), time_s)
                # An encoder that restarts may change its streams, which only a new connection sees.
                if time.monotonic() > self._deadline or self._useless_keyframes >= _MAX_USELESS_KEYFRAMES:
                    self.ended_by = "no video that can be decoded is coming"
                    return
                if stop.is_set():
                    return
        except av.FFmpegError as error:
            self.ended_by = _cause(error)

    def _arrival(self, packet: "av.Packet[Any]") -> Arrival:
        arrived_at, data, time_s = time.time(), bytes(packet), _seconds(packet, packet.pts, self._time_s)
        self._expect_frames()
        if abs(time_s - self._time_s) > JUMP_S:
            self._sets.invalidate()
        self._time_s, self._place_s = time_s, _seconds(packet, packet.dts, time_s)
        if packet.has_sidedata("new_extradata"):
            self._sets.replace(bytes(packet.get_sidedata("new_extradata")))
        codec = None
        if packet.is_keyframe:
            codec = self._sets.codec_at(data)
            self._useless_keyframes = 0 if codec else self._useless_keyframes + 1
        return Arrival(time_s, arrived_at, data, codec)

    def _expect_frames(self) -> None:
        self._deadline = time.monotonic() + _FRAME_TIMEOUT_S
        if self._udp is not None:
            self._udp.end_after(_FRAME_TIMEOUT_S)


def _seconds(packet: "av.Packet[Any]", ticks: int | None, otherwise_s: float) -> float:
    return otherwise_s if ticks is None or packet.time_base is None else float(ticks * packet.time_base)


def _cause(error: av.FFmpegError) -> str:
    return SILENCE if isinstance(error, av.ExitError) else str(error.strerror)
