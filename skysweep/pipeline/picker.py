"""Picks the frames of a recording that are worth decoding."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av

from skysweep.geo.camera import Camera
from skysweep.geo.earth import distance_m, wrap_deg
from skysweep.transport.messages import Chunk
from skysweep.video.decoder import LazyDecoder, frame_time_s
from skysweep.video.files import decode_picture
from skysweep.video.reader import PICTURE_CODEC, Codec, frame_to_image
from skysweep.vision.types import Image

# In units of "due". A keyframe costs one decode and any other frame all those since the keyframe,
# so a keyframe is taken a little early, and waited for a little late.
_EARLY = 0.7
_LATE = 1.25
_WORTH_A_LAST_LOOK = 0.5

_NEW_GROUND_SHARE = 0.35
"""A look is due once the view has moved by this share of itself: about three looks at each spot."""

_MIN_INTERVAL_S = 0.2

CameraAt = Callable[[float, tuple[int, int]], Camera | None]


class Picked(NamedTuple):
    video_time_s: float
    image: Image


class FramePicker:
    """Turns one recording's chunks, in order, into pictures."""

    def __init__(
        self, first: Chunk, camera_at: CameraAt, look_interval_s: float, on_problem: Callable[[str], None]
    ) -> None:
        self.newest_time_s = 0.0
        self._camera_at, self._interval_s, self._on_problem = camera_at, look_interval_s, on_problem
        self._expected = first.sequence
        self._last: tuple[float, tuple[int, int]] | None = None
        self._last_camera: Camera | None = None
        self._codec: Codec | None = None
        self._decoder: LazyDecoder | None = None

    def is_new(self, chunk: Chunk) -> bool:
        """False for a duplicate, as when a recording is sent again from its start."""
        return chunk.sequence >= self._expected

    def feed(self, chunk: Chunk) -> Iterator[Picked]:
        """The frames that this chunk makes due."""
        if not self.is_new(chunk):
            return
        if lost := chunk.sequence - self._expected:
            self._on_problem(f"{lost} of the video's messages went missing after {self.newest_time_s:.1f} s")
        self._expected = chunk.sequence + 1
        if chunk.codec == PICTURE_CODEC:
            yield from (
                Picked(each.video_time_s, decode_picture(each.data, chunk.recording.source))
                for each in chunk.packets
            )
            return
        if lost or chunk.codec != self._codec or self._decoder is None:
            self._decoder, self._codec = LazyDecoder(chunk.codec, self._on_problem), chunk.codec
        decoder = self._decoder
        for packet in chunk.packets:
            self.newest_time_s = max(self.newest_time_s, packet.video_time_s)
            decoder.push(packet)
            if decoder.started and self._due(packet.video_time_s) >= (_EARLY if packet.keyframe else _LATE):
                yield from self._take(decoder.keyframe() if packet.keyframe else decoder.newest(), _EARLY)

    def finish(self) -> Iterator[Picked]:
        """A look at the ground that came into view after the last one."""
        if self._decoder and self._decoder.started and self._due(self.newest_time_s) >= _WORTH_A_LAST_LOOK:
            yield from self._take(self._decoder.newest(last=True), _WORTH_A_LAST_LOOK / 2)

    def _take(self, decoded: av.VideoFrame | None, least_due: float) -> Iterator[Picked]:
        if decoded is None or self._due(video_time_s := frame_time_s(decoded)) < least_due:
            return
        image = frame_to_image(decoded, self._codec.rotation_deg if self._codec else 0)
        self._last, self._last_camera = (video_time_s, (image.shape[1], image.shape[0])), None
        yield Picked(video_time_s, image)

    def _due(self, video_time_s: float) -> float:
        """1 when a look at this time is just due."""
        if self._last is None:
            return math.inf
        last_time_s, size = self._last
        elapsed_s = abs(video_time_s - last_time_s)
        due = elapsed_s / self._interval_s
        if elapsed_s >= _MIN_INTERVAL_S:
            self._last_camera = self._last_camera or self._camera_at(last_time_s, size)
            if self._last_camera and (now := self._camera_at(video_time_s, size)):
                due = max(due, _view_moved(self._last_camera, now) / _NEW_GROUND_SHARE)
        return due


def _view_moved(before: Camera, now: Camera) -> float:
    """Roughly how far the view has moved, as a share of its shorter side."""
    pitch = math.radians(now.pitch_deg)
    flown = distance_m(before.position, now.position) * max(-math.sin(pitch), 0.0) / now.height_m
    turned_deg = math.hypot(
        wrap_deg(now.yaw_deg - before.yaw_deg) * math.cos(pitch), now.pitch_deg - before.pitch_deg
    )
    return (flown + math.radians(turned_deg)) * now.focal_px / min(now.width_px, now.height_px)
