"""Where a camera was and how it pointed. docs/positions.md states the conventions."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from skysweep.geo.earth import Position, wrap_deg

MAX_GAP_S = 2.5
"""Poses further apart than this say nothing of the time between them."""

_HOLD_S = 0.25


class Pose(NamedTuple):
    """One reading; None is unknown."""

    video_time_s: float
    latitude: float | None = None
    longitude: float | None = None
    height_m: float | None = None
    """Above the take-off point."""
    yaw_deg: float | None = None
    """Of the camera, clockwise from true north."""
    pitch_deg: float | None = None
    """0 is level, −90 straight down."""
    roll_deg: float | None = None
    focal_35mm: float | None = None
    """The 35 mm equivalent focal length, digital zoom included."""

    @property
    def position(self) -> Position | None:
        if self.latitude is None or self.longitude is None:
            return None
        return Position(self.latitude, self.longitude)


_WRAPPING = [name in {"longitude", "yaw_deg", "roll_deg"} for name in Pose._fields]


def _blend(start: float | None, end: float | None, share: float, wraps: bool) -> float | None:
    if start is None or end is None:
        return None
    if wraps:
        return wrap_deg(start + share * wrap_deg(end - start))
    return start + share * (end - start)


class PoseTrack:
    """The poses of one recording, by time."""

    def __init__(self, poses: Iterable[Pose] = ()) -> None:
        self._poses: list[Pose] = []
        self.extend(poses)

    def __len__(self) -> int:
        return len(self._poses)

    def extend(self, poses: Iterable[Pose]) -> None:
        """Add poses in any order; a time already held is left as it is."""
        for pose in poses:
            index = self._after(pose.video_time_s)
            if index == 0 or self._poses[index - 1].video_time_s != pose.video_time_s:
                self._poses.insert(index, pose)

    def forget_before(self, video_time_s: float) -> None:
        """Drop the poses that no later time needs."""
        del self._poses[: max(self._after(video_time_s) - 1, 0)]

    def covering(self, start_s: float, end_s: float) -> list[Pose]:
        """The poses that `at` needs for any time in the span."""
        return self._poses[max(self._after(start_s) - 1, 0) : self._after(end_s) + 1]

    def at(self, video_time_s: float) -> Pose | None:
        """The interpolated pose, or None in a gap and beyond the ends."""
        near = self.covering(video_time_s, video_time_s)
        if len(near) == 2 and (span_s := near[1].video_time_s - near[0].video_time_s) <= MAX_GAP_S:
            share = (video_time_s - near[0].video_time_s) / span_s
            values = [_blend(a, b, share, wraps) for a, b, wraps in zip(*near, _WRAPPING, strict=True)]
            return Pose(video_time_s, *values[1:])
        return next((pose for pose in near if abs(pose.video_time_s - video_time_s) <= _HOLD_S), None)

    def _after(self, video_time_s: float) -> int:
        return bisect_right(self._poses, video_time_s, key=lambda pose: pose.video_time_s)
