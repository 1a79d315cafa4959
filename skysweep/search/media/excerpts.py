"""A few seconds of compressed video, and the frame or the MP4 that can be made of them."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import NamedTuple

import av
import msgpack
import numpy as np

from skysweep.core.errors import MissingError
from skysweep.core.types import Image
from skysweep.footage.video.decoder import frame_time_s, open_decoder, wrap_packet
from skysweep.footage.video.files import decode_picture
from skysweep.footage.video.reader import PICTURE_CODEC, Codec, Packet, frame_to_image

MAX_CLIP_BYTES = 8 * 2**20
"""Heavier video is converted: a tablet on a field network would wait too long for it."""

_FORMAT_VERSION = 1
_MAX_EXCERPT_BYTES = 192 * 2**20
_SAME_FRAME_S = 0.002
_MAX_REORDERED = 16
_CONVERTED_SIDE_PX = 1920
_TICK = Fraction(1, 90_000)
_X264 = {"preset": "superfast", "crf": "23", "maxrate": "8M", "bufsize": "8M"}


@contextmanager
def _unusable_is_missing() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise MissingError(f"that part of the video cannot be made into a clip ({error.strerror})") from error


class Span(NamedTuple):
    """Video times round a moment that matters."""

    start_s: float
    moment_s: float
    end_s: float


class Excerpt(NamedTuple):
    """Packets in decoding order, the first a keyframe."""

    codec: Codec
    packets: list[Packet]

    @classmethod
    def cut(cls, video: Iterable[tuple[Codec, Packet]], span: Span) -> "Excerpt":
        """Take only the packets that the span's frames need. Raises `MissingError` if there are none."""
        codec, packets, size, late = PICTURE_CODEC, list[Packet](), 0, 0
        for each_codec, packet in video:
            time_s = packet.video_time_s - _SAME_FRAME_S
            if (late := late + (time_s > span.end_s)) > _MAX_REORDERED:
                break
            if packet.keyframe and (not packets or each_codec != codec or time_s <= span.start_s):
                if packets and time_s > span.moment_s:
                    break  # The camera changed its mode, and an excerpt has only one.
                codec, packets, size = each_codec, [packet], 0
            elif packets and packet.video_time_s > packets[0].video_time_s:
                packets.append(packet)
                if (size := size + len(packet.data)) > _MAX_EXCERPT_BYTES:
                    raise MissingError(f"the video there is over the limit of {_MAX_EXCERPT_BYTES >> 20} MiB")
            if span.start_s == span.end_s and abs(packet.video_time_s - span.end_s) <= _SAME_FRAME_S:
                break
        while packets and packets[-1].video_time_s - _SAME_FRAME_S > span.end_s:
            packets.pop()
        times_s = [packet.video_time_s for packet in packets]
        if not packets or not min(times_s) - _SAME_FRAME_S <= span.moment_s <= max(times_s) + _SAME_FRAME_S:
            raise MissingError("that part of the video is no longer there")
        return cls(codec, packets)

    @classmethod
    def unpack(cls, packed: bytes) -> "Excerpt":
        version, codec, packets = msgpack.unpackb(packed)
        if version != _FORMAT_VERSION:
            raise MissingError(f"the kept footage has format version {version}: upgrade Skysweep")
        return cls(Codec(*codec), [Packet(*packet) for packet in packets])

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([_FORMAT_VERSION, *self])
        return packed

    def image_at(self, video_time_s: float) -> Image:
        """Decode exactly that frame, since a box drawn on its neighbour would be in the wrong place."""
        if self.codec == PICTURE_CODEC:
            return decode_picture(self.packets[0].data, "the photo")
        for frame in self._frames(video_time_s):
            if abs(frame_time_s(frame) - video_time_s) <= _SAME_FRAME_S:
                return frame_to_image(frame, self.codec.rotation_deg)
        raise MissingError("that frame is no longer in the video, or cannot be decoded")

    def playable(self, start_s: float) -> "Excerpt":
        """Convert to 8-bit 4:2:0 H.264, which every browser plays, unless it is that already."""
        if self.codec == PICTURE_CODEC:
            raise MissingError("it was seen in a photo, so there is no video")
        if self.codec.name == "h264" and sum(len(each.data) for each in self.packets) <= MAX_CLIP_BYTES:
            first = next(self._frames(), None)
            if first is not None and first.format.name in ("yuv420p", "yuvj420p"):
                return self
        return self._converted(start_s)

    @_unusable_is_missing()
    def to_mp4(self, start_s: float) -> bytes:
        """A playable excerpt as a file. Frames before `start_s` are decoded, but not shown."""
        times_s = np.array([packet.video_time_s for packet in self.packets])
        shown = np.round((times_s - max(start_s, times_s[0])) / float(_TICK)).astype(int)
        # The log has no decoding times, so they are made by sorting the times shown and moving them earlier.
        in_order = np.sort(shown) + np.arange(len(shown)) * int(len(set(shown)) < len(shown))
        decoded = in_order - (in_order - shown).max()
        duration = int(np.median(np.diff(in_order))) if len(shown) > 1 else int(1 / _TICK)
        file = io.BytesIO()
        with av.open(file, "w", "mp4") as container:
            stream = container.add_stream("libx264", options={"preset": "ultrafast", "threads": "1"})
            encoder, stream.time_base = stream.codec_context, _TICK
            encoder.width, encoder.height = self.codec.width_px, self.codec.height_px
            stream.set_display_rotation(self.codec.rotation_deg)
            # PyAV takes parameter sets only from an encoder. With no global header, it leaves ours alone.
            encoder.flags &= ~av.codec.context.Flags.global_header
            encoder.extradata = self.codec.extradata or None
            for packet, pts, dts in zip(self.packets, shown.tolist(), decoded.tolist(), strict=True):
                muxed = wrap_packet(packet)
                muxed.stream, muxed.time_base, muxed.is_keyframe = stream, _TICK, packet.keyframe
                muxed.pts, muxed.dts, muxed.duration = pts, dts, duration
                container.mux(muxed)
        return file.getvalue()

    @_unusable_is_missing()
    def _converted(self, start_s: float) -> "Excerpt":
        scale = min(_CONVERTED_SIDE_PX / max(self.codec.width_px, self.codec.height_px, 1), 1.0)
        width_px, height_px = (
            max(round(side * scale / 2) * 2, 2) for side in (self.codec.width_px, self.codec.height_px)
        )
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt = width_px, height_px, "yuv420p"
        encoder.time_base, encoder.framerate = _TICK, Fraction(30)
        encoder.thread_count, encoder.options = 1, dict(_X264)
        encoded, last_s = [], start_s - _SAME_FRAME_S
        for frame in self._frames(start_s):
            if (time_s := frame_time_s(frame)) > last_s:
                small = frame.reformat(width_px, height_px, "yuv420p", dst_color_range="MPEG")
                small.pts, small.time_base, last_s = round(time_s / _TICK), _TICK, time_s + _SAME_FRAME_S
                small.pict_type = av.video.frame.PictureType.NONE
                encoded += encoder.encode(small)
        encoded += encoder.encode(None)
        if not encoded:
            raise MissingError("that part of the video cannot be decoded")
        packets = [Packet(float((each.pts or 0) * _TICK), each.is_keyframe, bytes(each)) for each in encoded]
        return Excerpt(Codec("h264", b"", width_px, height_px, self.codec.rotation_deg), packets)

    def _frames(self, start_s: float = -math.inf) -> Iterator[av.VideoFrame]:
        """Decode the frames. Before `start_s`, those that no later frame needs are skipped."""
        decoder = open_decoder(self.codec)
        for packet in [*self.packets, None]:
            is_early = packet and packet.video_time_s < start_s - _SAME_FRAME_S
            decoder.skip_frame = "NONREF" if is_early else "DEFAULT"
            with suppress(av.FFmpegError):  # What follows damage is still worth showing.
                yield from decoder.decode(wrap_packet(packet) if packet else None)
