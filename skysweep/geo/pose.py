"""Where a camera was and how it pointed. docs/reference/telemetry.md states the conventions."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from skysweep.geo.earth import Position, wrap_deg

MAX_GAP_S = 2.5
"""Poses further apart than this say nothing of the time between them."""

_HOLD_S = 0.25
_BATCH = 4096
_STEEP_PITCH_DEG = -75.0

Column = NDArray[np.float64]
Columns = dict[str, Column]
"""Many poses, as an array for each field of `Pose` that any of them has. NaN is unknown."""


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
    """The elevation of the ground in the middle of the picture, in the datum of the first altitude known."""
    aircraft_yaw_deg: float | None = None
    gps_error_m: float | None = None
    """The standard deviation on each axis, where the source says, or rounds its positions coarsely."""
    takeoff_latitude: float | None = None
    takeoff_longitude: float | None = None
    aircraft_pitch_deg: float | None = None
    """Nose up. With the roll, it aims a camera that has no gimbal."""
    aircraft_roll_deg: float | None = None
    zoom: float | None = None
    """Only where `focal_35mm` is unknown: what to multiply the camera's unzoomed focal length by."""

    @property
    def position(self) -> Position | None:
        if self.latitude is None or self.longitude is None:
            return None
        return Position(self.latitude, self.longitude)


WRAPPING_FIELDS = {name for name in Pose._fields if name.endswith(("longitude", "yaw_deg", "roll_deg"))}
"""These wrap round at ±180°, so they are interpolated the short way."""
_WRAPPING = [name in WRAPPING_FIELDS for name in Pose._fields]


def _blend(start: float | None, end: float | None, share: float, wraps: bool) -> float | None:
    if start is None or end is None:
        return None
    if wraps:
        return wrap_deg(start + share * wrap_deg(end - start))
    return start + share * (end - start)


def _between(start: Pose, end: Pose, time_s: float) -> Pose:
    share = (time_s - start.time_s) / (end.time_s - start.time_s)
    values = [_blend(a, b, share, wraps) for a, b, wraps in zip(start, end, _WRAPPING, strict=True)]
    pose = Pose(time_s, *values[1:])
    if pose.yaw_deg is None or pose.roll_deg is None or (pose.pitch_deg or 0) > _STEEP_PITCH_DEG:
        return pose
    # Looking down, yaw and roll turn about one axis and may flip together: only their sum is smooth.
    first, last = ((each.yaw_deg or 0) + (each.roll_deg or 0) for each in (start, end))
    return pose._replace(roll_deg=wrap_deg(first + share * wrap_deg(last - first) - pose.yaw_deg))


def to_columns(poses: Iterable[Pose]) -> Columns:
    """The same poses, field by field."""
    source, parts = iter(poses), [np.empty((0, len(Pose._fields)))]
    while batch := list(islice(source, _BATCH)):
        parts.append(np.array([[math.nan if value is None else value for value in pose] for pose in batch]))
    fields = {name: np.concatenate([part[:, at] for part in parts]) for at, name in enumerate(Pose._fields)}
    return without_unknown(fields)


def without_unknown(columns: Columns) -> Columns:
    """Leaves out each field that no pose has."""
    return {name: each for name, each in columns.items() if name == "time_s" or not np.isnan(each).all()}


class _Rows(Sequence[Pose]):
    """Makes each pose from the columns when asked, since tuples would take several times the memory."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._ordered = [columns.get(name) for name in Pose._fields]

    def __len__(self) -> int:
        return len(self.columns["time_s"])

    @overload
    def __getitem__(self, index: int) -> Pose: ...
    @overload
    def __getitem__(self, index: slice) -> list[Pose]: ...
    def __getitem__(self, index: int | slice) -> Pose | list[Pose]:
        if not isinstance(index, slice):
            start = range(len(self))[index]
            return self[start : start + 1][0]
        unknown = [None] * len(range(len(self))[index])
        fields = [
            unknown
            if column is None
            else [None if math.isnan(value) else value for value in column[index].tolist()]
            for column in self._ordered
        ]
        return list(map(Pose._make, zip(*fields, strict=True)))


class PoseTrack:
    """Poses by time."""

    def __init__(self, poses: Iterable[Pose] = ()) -> None:
        self._poses: list[Pose] | _Rows = []
        self.extend(poses)

    @classmethod
    def from_columns(cls, columns: Columns) -> "PoseTrack":
        """Wraps the columns without copying them. Their times must rise."""
        track = cls()
        track._poses = _Rows(columns)
        return track

    def to_columns(self) -> Columns:
        return dict(self._poses.columns) if isinstance(self._poses, _Rows) else to_columns(self._poses)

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
                self._editable().insert(index, pose)

    def forget_before(self, time_s: float) -> None:
        """Drop the poses that no later time needs."""
        del self._editable()[: max(self._after(time_s) - 1, 0)]

    def covering(self, start_s: float, end_s: float) -> list[Pose]:
        """The poses that `at` needs for any time in the span."""
        return self._poses[max(self._after(start_s) - 1, 0) : self._after(end_s) + 1]

    def at(self, time_s: float) -> Pose | None:
        """The interpolated pose, or None in a gap and beyond the ends."""
        near = self.covering(time_s, time_s)
        if len(near) == 2 and near[1].time_s - near[0].time_s <= MAX_GAP_S:
            return near[0] if near[0].time_s == time_s else _between(near[0], near[1], time_s)
        return next((pose for pose in near if abs(pose.time_s - time_s) <= _HOLD_S), None)

    def _editable(self) -> list[Pose]:
        if isinstance(self._poses, _Rows):
            self._poses = list(self._poses)
        return self._poses

    def _after(self, time_s: float) -> int:
        if isinstance(self._poses, _Rows):
            return int(self._poses.columns["time_s"].searchsorted(time_s, side="right"))
        return bisect_right(self._poses, time_s, key=lambda pose: pose.time_s)
