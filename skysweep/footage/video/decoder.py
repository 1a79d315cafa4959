"""Holds packets back, and decodes them only when a frame is asked for."""

from collections.abc import Callable
from typing import cast

import av

from skysweep.core.errors import InputError
from skysweep.footage.video.reader import MAX_FRAME_PIXELS, Codec, Packet

_TICKS_A_SECOND = 1_000_000
_MAX_HELD_PACKETS = 600


def frame_time_s(frame: av.VideoFrame) -> float:
    """The `video_time_s` of the packet that a frame came from."""
    return (frame.pts or 0) / _TICKS_A_SECOND


def open_decoder(codec: Codec) -> av.VideoCodecContext:
    """A decoder on one thread, which refuses frames over 8K."""
    try:
        context = av.CodecContext.create(codec.name, "r")
    except ValueError as error:
        raise InputError(f"there is no decoder for {codec.name!r}") from error
    if context.type != "video":
        raise InputError(f"{codec.name!r} is not a video codec")
    decoder = cast(av.VideoCodecContext, context)
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    decoder.extradata = codec.extradata or None
    decoder.width, decoder.height = codec.width_px, codec.height_px
    decoder.thread_count = 1
    return decoder


def wrap_packet(packet: Packet) -> "av.Packet[av.stream.Stream]":
    """The packet as PyAV takes it, timed so that `frame_time_s` can read its frame's time."""
    wrapped = av.Packet(packet.data)
    wrapped.pts = round(packet.video_time_s * _TICKS_A_SECOND)
    return wrapped


class LazyDecoder:
    """Decodes only when asked. A keyframe replaces the packets held before it, so most are never decoded."""

    def __init__(self, codec: Codec, on_damage: Callable[[str], None]) -> None:
        self._context = open_decoder(codec)
        self._context.skip_frame = "NONREF"
        self._on_damage = on_damage
        self._held: list[Packet] = []
        self.started = False
        """Whether a keyframe has come; nothing before one can be decoded."""

    def push(self, packet: Packet) -> None:
        """Take the next packet, in decoding order."""
        if packet.keyframe:
            self._restart()
            self._held, self.started = [packet], True
        elif self.started:
            if len(self._held) >= _MAX_HELD_PACKETS:
                self.newest()
            self._held.append(packet)

    def keyframe(self) -> av.VideoFrame | None:
        """Decodes the keyframe just pushed, and flushes, or the decoder would wait for later frames."""
        frames = self._decode([self._held[0], None])
        self._restart()
        return frames[-1] if frames else None

    def newest(self, *, last: bool = False) -> av.VideoFrame | None:
        """Decodes the held packets, and gives the latest frame. No packet may follow the `last`."""
        frames = self._decode([*self._held, None] if last else [*self._held])
        self._held = []
        return frames[-1] if frames else None

    def _restart(self) -> None:
        if self._context.is_open:
            self._context.flush_buffers()

    def _decode(self, packets: list[Packet | None]) -> list[av.VideoFrame]:
        newest: list[av.VideoFrame] = []
        damage = None
        for packet in packets:
            try:
                newest = self._context.decode(wrap_packet(packet) if packet else None)[-1:] or newest
            except av.FFmpegError:
                damage = damage or packet
        if damage is not None:
            self._on_damage(f"the video cannot be decoded at {damage.video_time_s:.1f} s")
        elif newest and newest[0].is_corrupt:
            self._on_damage(f"the frame at {frame_time_s(newest[0]):.1f} s is partly damaged")
        return newest
