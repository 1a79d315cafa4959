"""Where a camera was and how it pointed. docs/positions.md states the conventions."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skysweep.geo.earth import Position, wrap_deg

MAX_GAP_S = 2.5
"""Poses further apart than this say nothing of the time between them."""

_HOLD_S = 0.25


class Pose(NamedTuple):
    """One reading; None is unknown."""

    time_s: float
    """From the start of the recording where it belongs to one, and otherwise Unix time."""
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
    """The 35 mm equivalent focal length, digital zoom included; see `camera.SENSOR_WIDTH_35MM`."""
    sea_level_m: float | None = None
    """Above mean sea level, by satellites."""
    ellipsoid_m: float | None = None
    """Above the WGS 84 ellipsoid."""
    stated_altitude_m: float | None = None
    """An altitude of unknown datum, such as DJI's `abs_alt`, which can be out by 100 m."""
    ground_sea_level_m: float | None = None
    """The elevation of the ground in the middle of the picture, where the source gives it."""
    aircraft_yaw_deg: float | None = None
    gps_error_m: float | None = None
    """The standard deviation on each axis, where the source says, or rounds its positions coarsely."""
    takeoff_latitude: float | None = None
    takeoff_longitude: float | None = None

    @property
    def position(self) -> Position | None:
        if self.latitude is None or self.longitude is None:
            return None
        return Position(self.latitude, self.longitude)


_ANGLES = {"longitude", "takeoff_longitude", "yaw_deg", "aircraft_yaw_deg", "roll_deg"}
_WRAPPING = [name in _ANGLES for name in Pose._fields]


def _blend(start: float | None, end: float | None, share: float, wraps: bool) -> float | None:
    if start is None or end is None:
        return None
    if wraps:
        return wrap_deg(start + share * wrap_deg(end - start))
    return start + share * (end - start)


class PoseTrack:
    """Poses by time."""

    def __init__(self, poses: Iterable[Pose] = ()) -> None:
        self._poses: list[Pose] = []
        self.extend(poses)

    def __len__(self) -> int:
        return len(self._poses)

    def __iter__(self) -> Iterator[Pose]:
        return iter(self._poses)

    @property
    def newest_time_s(self) -> float:
        return self._poses[-1].time_s if self._poses else -math.inf

    def extend(self, poses: Iterable[Pose]) -> None:
        """Add poses in any order; a time already held is left as it is."""
        for pose in poses:
            index = self._after(pose.time_s)
            if index == 0 or self._poses[index - 1].time_s != pose.time_s:
                self._poses.insert(index, pose)

    def forget_before(self, time_s: float) -> None:
        """Drop the poses that no later time needs."""
        del self._poses[: max(self._after(time_s) - 1, 0)]

    def covering(self, start_s: float, end_s: float) -> list[Pose]:
        """The poses that `at` needs for any time in the span."""
        return self._poses[max(self._after(start_s) - 1, 0) : self._after(end_s) + 1]

    def at(self, time_s: float) -> Pose | None:
        """The interpolated pose, or None in a gap and beyond the ends."""
        near = self.covering(time_s, time_s)
        if len(near) == 2 and (span_s := near[1].time_s - near[0].time_s) <= MAX_GAP_S:
            share = (time_s - near[0].time_s) / span_s
            values = [_blend(a, b, share, wraps) for a, b, wraps in zip(*near, _WRAPPING, strict=True)]
            return Pose(time_s, *values[1:])
        return next((pose for pose in near if abs(pose.time_s - time_s) <= _HOLD_S), None)

    def _after(self, time_s: float) -> int:
        return bisect_right(self._poses, time_s, key=lambda pose: pose.time_s)
