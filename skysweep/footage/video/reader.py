"""Reads a video file, as compressed packets or as pictures."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from skysweep.core.errors import InputError
from skysweep.core.files import require_content
from skysweep.core.types import Image

MAX_FRAME_PIXELS = 8192 * 4320
_MISSING_END_S = 1.0


class Codec(NamedTuple):
    """What a decoder needs to start at any keyframe."""

    name: str
    extradata: bytes
    width_px: int
    height_px: int
    rotation_deg: int = 0
    """How far to turn a decoded frame anticlockwise, to stand it upright."""


class Packet(NamedTuple):
    """One compressed frame. `video_time_s` is when it is shown, from the start of the recording."""

    video_time_s: float
    keyframe: bool
    data: bytes


PICTURE_CODEC = Codec("picture", b"", 0, 0)
"""Each packet is a whole JPEG, PNG or TIFF file."""


def frame_to_image(frame: av.VideoFrame, rotation_deg: int) -> Image:
    """A decoded frame's pixels, turned anticlockwise."""
    image = np.rot90(frame.to_ndarray(format="bgr24"), round(rotation_deg / 90))
    return np.ascontiguousarray(image, np.uint8)


def open_container(path: Path) -> InputContainer:
    """Opens a video with limits, since FFmpeg decodes a little at once and a playlist may pose as a video."""
    options = {"protocol_whitelist": "file", "max_pixels": str(MAX_FRAME_PIXELS)}
    return av.open(str(path.absolute()), options=options)


def creation_time(container: InputContainer, zone: tzinfo | None) -> float | None:
    """The Unix time in its tags. One with no zone is taken to be in `zone`, or else in this machine's."""
    try:
        clock = datetime.fromisoformat(container.metadata["creation_time"])
        return clock.replace(tzinfo=clock.tzinfo or zone).timestamp()
    except (KeyError, ValueError, OverflowError):
        return None


class VideoFile:
    """The first video stream of a file. Damage raises `InputError`, after all that came before it."""

    def __init__(self, path: Path) -> None:
        require_content(path)
        self.path = path
        with self._errors("not a video, or one that was never finished"):
            self._container = open_container(path)
        streams = self._container.streams.video
        if not streams or streams[0].codec_context is None or not streams[0].codec_context.width:
            self._container.close()
            raise InputError(f"{path}: the file has no video that can be decoded")
        self._stream = streams[0]
        if self._stream.codec_context.width * self._stream.codec_context.height > MAX_FRAME_PIXELS:
            self._container.close()
            raise InputError(f"{path}: the video's frames are larger than 8K")
        self._stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        self._tick_s = float(self._stream.time_base or 0)
        self._declared_s = (self._stream.duration or 0) * self._tick_s
        self.duration_s = self._declared_s or (self._container.duration or 0) / av.time_base
        self.frame_interval_s = 1 / float(self._stream.average_rate or self._stream.guessed_rate or 30)

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    @property
    def codec(self) -> Codec:
        """Decodes a frame, which is the only place where PyAV shows the rotation."""
        rotation_deg = 0
        with VideoFile(self.path) as again, suppress(InputError, av.FFmpegError, StopIteration):
            rotation_deg = next(again._decode()).rotation
        context = self._stream.codec_context
        return Codec(context.name, context.extradata or b"", context.width, context.height, rotation_deg)

    def started_at(self, zone: tzinfo | None = None) -> float:
        """The Unix time of the first frame by the file's own clock, or else by when it was last written."""
        return creation_time(self._container, zone) or self.path.stat().st_mtime - self.duration_s

    def seek(self, video_time_s: float) -> None:
        """Make `packets` start at a keyframe before this time, if the container has an index of them."""
        if self._container.format.name.startswith(("mov", "matroska")):
            with self._errors("the video is damaged"):
                ticks = round(max(video_time_s, 0) / self._tick_s) + (self._stream.start_time or 0)
                self._container.seek(ticks, stream=self._stream)

    def packets(self) -> Iterator[Packet]:
        """Every packet, in decoding order."""
        for video_time_s, packet in self._demux():
            yield Packet(video_time_s, packet.is_keyframe, bytes(packet))

    def frames(self) -> Iterator[tuple[float, Image]]:
        """Every frame with its time, in display order."""
        self._stream.codec_context.thread_type = "AUTO"
        with self._errors("the video is damaged"):
            for index, frame in enumerate(self._decode()):
                yield self._time_s(frame.pts, index), frame_to_image(frame, frame.rotation)

    def _decode(self) -> Iterator[av.VideoFrame]:
        for _, packet in self._demux():
            yield from self._stream.decode(packet)
        yield from self._stream.decode(None)

    def _demux(self) -> Iterator[tuple[float, "av.Packet[av.VideoStream]"]]:
        end_s = None
        with self._errors("the video is damaged"):
            for index, packet in enumerate(self._container.demux(self._stream)):
                if packet.size:
                    video_time_s = self._time_s(packet.pts, index)
                    shown_s = (packet.duration or 0) * self._tick_s or self.frame_interval_s
                    end_s = max(end_s or 0.0, video_time_s + shown_s)
                    yield video_time_s, packet
        if end_s is None:
            raise InputError(f"{self.path}: the video has no frames")
        if end_s < self._declared_s - _MISSING_END_S:
            raise InputError(
                f"{self.path}: the video is cut off at {end_s:.1f} s of {self._declared_s:.1f} s"
            )

    def _time_s(self, pts: int | None, index: int) -> float:
        if pts is None:
            return index * self.frame_interval_s
        return (pts - (self._stream.start_time or 0)) * self._tick_s

    @contextmanager
    def _errors(self, cause: str) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: {cause} ({error.strerror})") from error
