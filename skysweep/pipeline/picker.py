"""Picks the frames of a recording that are worth decoding."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av

from skysweep.geo.camera import Camera
from skysweep.geo.earth import distance_m, wrap_deg
from skysweep.telemetry.pose import Pose, PoseTrack
from skysweep.transport.messages import Chunk, Recording
from skysweep.video.decoder import LazyDecoder, frame_time_s
from skysweep.video.reader import Codec, frame_to_image
from skysweep.vision.types import Image

# In units of "due". A keyframe costs one decode and any other frame all those since the keyframe,
# so a keyframe is taken a little early, and waited for a little late.
_EARLY = 0.7
_LATE = 1.25
_WORTH_A_LAST_LOOK = 0.5

_NEW_GROUND_SHARE = 0.35
"""A look is due once the view has moved by this share of itself: about three looks at each spot."""

_MIN_INTERVAL_S = 0.2
_POSE_HISTORY_S = 30.0


@dataclass(frozen=True)
class Frame:
    """A decoded frame, and where it was taken from."""

    recording: Recording
    video_time_s: float
    image: Image
    pose: Pose | None
    camera: Camera | None


class FramePicker:
    """Turns one recording's chunks, in order, into the frames to analyse."""

    def __init__(self, first: Chunk, look_interval_s: float, on_problem: Callable[[str], None]) -> None:
        self.recording = first.recording
        self.newest_time_s = 0.0
        self._interval_s, self._on_problem = look_interval_s, on_problem
        self._poses = PoseTrack()
        self._expected = first.sequence
        self._last: tuple[float, Camera | None] | None = None
        self._restart(first.codec)

    def is_new(self, chunk: Chunk) -> bool:
        """False for a duplicate, as when a recording is sent again from its start."""
        return chunk.sequence >= self._expected

    def feed(self, chunk: Chunk) -> Iterator[Frame]:
        """The frames that this chunk makes due."""
        if not self.is_new(chunk):
            return
        if lost := chunk.sequence - self._expected:
            self._on_problem(f"{lost} messages were lost after {self.newest_time_s:.1f} s")
        if lost or chunk.codec != self._codec:
            self._restart(chunk.codec)
        self._expected = chunk.sequence + 1
        self._poses.extend(chunk.poses)
        self._poses.forget_before(self.newest_time_s - _POSE_HISTORY_S)
        for packet in chunk.packets:
            self.newest_time_s = max(self.newest_time_s, packet.video_time_s)
            self._decoder.push(packet)
            if self._decoder.started and self._due(packet.video_time_s) >= (
                _EARLY if packet.keyframe else _LATE
            ):
                yield from self._take(
                    self._decoder.keyframe() if packet.keyframe else self._decoder.newest(), _EARLY
                )

    def finish(self) -> Iterator[Frame]:
        """A look at the ground that came into view after the last one."""
        if self._decoder.started and self._due(self.newest_time_s) >= _WORTH_A_LAST_LOOK:
            yield from self._take(self._decoder.newest(last=True), _WORTH_A_LAST_LOOK / 2)

    def _restart(self, codec: Codec) -> None:
        self._codec, self._decoder = codec, LazyDecoder(codec, self._on_problem)

    def _take(self, decoded: av.VideoFrame | None, least_due: float) -> Iterator[Frame]:
        if decoded is None or self._due(video_time_s := frame_time_s(decoded)) < least_due:
            return
        pose = self._poses.at(video_time_s)
        camera = Camera.from_pose(pose, decoded.width, decoded.height)
        self._last = video_time_s, camera
        yield Frame(self.recording, video_time_s, frame_to_image(decoded), pose, camera)

    def _due(self, video_time_s: float) -> float:
        """1 when a look at this time is just due."""
        if self._last is None:
            return math.inf
        last_time_s, before = self._last
        elapsed_s = abs(video_time_s - last_time_s)
        due = elapsed_s / self._interval_s
        if before is not None and elapsed_s >= _MIN_INTERVAL_S:
            now = Camera.from_pose(self._poses.at(video_time_s), before.width_px, before.height_px)
            if now is not None:
                due = max(due, _view_moved(before, now) / _NEW_GROUND_SHARE)
        return due


def _view_moved(before: Camera, now: Camera) -> float:
    """Roughly how far the view has moved, as a share of its shorter side."""
    pitch = math.radians(now.pitch_deg)
    flown = distance_m(before.position, now.position) * max(-math.sin(pitch), 0.0) / now.height_m
    turned_deg = math.hypot(
        wrap_deg(now.yaw_deg - before.yaw_deg) * math.cos(pitch), now.pitch_deg - before.pitch_deg
    )
    return (flown + math.radians(turned_deg)) * now.focal_px / min(now.width_px, now.height_px)
