"""Refuses positions that cannot be true."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from skysweep.geo.earth import Position, distance_m
from skysweep.geo.pose import Column, Columns, Pose, PoseTrack, without_unknown

MAX_SPEED_M_S = 150.0
"""This is faster than any drone, and than the light aircraft that carry KLV turrets."""
GPS_ERROR_M = 2.5
"""The standard deviation of an ordinary receiver, on each axis."""
RTK_ERROR_M = 0.1
METRES_PER_DEGREE = 111_700.0
"""The greatest length that a degree has anywhere."""

_SLACK_M = 30.0
_SLACK_SHARE = 0.03
"""A step under this share of the height is allowed, as it moves the view less than compass error does."""
_MAX_REPEAT_S = 1.1
"""A receiver gives a new fix at least once a second."""
_NO_FIX_DEG = 1e-3
_FILE_SETTLE_S = 30.0
_RANGES = {
    "height_m": (-5e3, 3e4),
    "sea_level_m": (-1e3, 4e4),
    "ellipsoid_m": (-1e3, 4e4),
    "stated_altitude_m": (-5e3, 4e4),
    "ground_sea_level_m": (-5e3, 1e4),
    "yaw_deg": (-360, 360),
    "aircraft_yaw_deg": (-360, 360),
    "pitch_deg": (-180, 180),
    "roll_deg": (-360, 360),
    "focal_35mm": (1, 1e5),
    "zoom": (1, 1e3),
    "gps_error_m": (0, 1e5),
}


def fix(latitude: float | None, longitude: float | None) -> Position | tuple[None, None]:
    """The position, unless it is out of range or the 0, 0 of a receiver that has no fix."""
    if latitude is None or longitude is None or not _is_fix(latitude, longitude):
        return None, None
    return Position(latitude, longitude)


def _is_fix(latitude: Any, longitude: Any) -> Any:
    """Takes numbers or arrays."""
    north, east = abs(latitude), abs(longitude)
    return (north <= 90) & (east <= 180) & (north + east > _NO_FIX_DEG)


def within_ranges(pose: Pose) -> Pose:
    """The pose, with None for each value that no aircraft can have."""
    for name, (low, high) in _RANGES.items():
        if (value := getattr(pose, name)) is not None and not low <= value <= high:
            pose = pose._replace(**{name: None})  # type: ignore[arg-type]
    return pose


class _Run:
    """Follows a run of positions, each of which the aircraft could reach from the one before."""

    def __init__(self, time_s: float, position: Position) -> None:
        self.began_s = self.moved_s = self.time_s = time_s
        self.position = position

    def follow(self, time_s: float, position: Position, slack_m: float) -> bool:
        if position != self.position:
            elapsed_s = abs(time_s - self.time_s) + min(abs(self.time_s - self.moved_s), _MAX_REPEAT_S)
            if distance_m(self.position, position) > slack_m + MAX_SPEED_M_S * elapsed_s:
                return False
            self.moved_s, self.position = time_s, position
        self.time_s = time_s
        return True


class JumpFilter:
    """Removes the position from each pose that the aircraft could not have flown to.

    A new place that holds for `settle_s` is believed, since the earlier one may have been the wrong one.
    """

    def __init__(self, settle_s: float = 5.0) -> None:
        self._settle_s = settle_s
        self._trusted: _Run | None = None
        self._rival: _Run | None = None

    def update(self, pose: Pose) -> Pose:
        position = fix(pose.latitude, pose.longitude)
        above_m = 0.0
        if pose.sea_level_m is not None and pose.ground_sea_level_m is not None:
            above_m = pose.sea_level_m - pose.ground_sea_level_m
        if isinstance(position, Position) and self.accepts(pose.time_s, position, above_m):
            return pose
        return pose._replace(latitude=None, longitude=None)

    def accepts(self, time_s: float, position: Position, above_ground_m: float) -> bool:
        slack_m = max(_SLACK_M, _SLACK_SHARE * above_ground_m)
        if self._trusted is None:
            self._trusted = _Run(time_s, position)
        if not self._trusted.follow(time_s, position, slack_m):
            if self._rival is None or not self._rival.follow(time_s, position, slack_m):
                self._rival = _Run(time_s, position)
            if abs(time_s - self._rival.began_s) < self._settle_s:
                return False
            self._trusted = self._rival
        self._rival = None
        return True


def clean_track(columns: Columns, extras: Columns | None = None) -> tuple[PoseTrack, list[str]]:
    """Sorts a file's poses, removes what cannot be true, and gives notes on it. It edits both arguments.

    `extras` keep in step with the poses; a change in their `part` marks a splice, where a jump is no error.
    """
    extras = extras or {}
    times = columns["time_s"]
    if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        ordered, rows = np.unique(times, return_index=True)
        for table in (columns, extras):
            for name in table:
                table[name] = table[name][rows[np.isfinite(ordered)]]
        times = columns["time_s"]
    for name in columns.keys() & _RANGES:
        columns[name][(columns[name] < _RANGES[name][0]) | (columns[name] > _RANGES[name][1])] = np.nan
    for prefix in ("takeoff_", ""):
        north = columns.setdefault(f"{prefix}latitude", np.full(len(times), np.nan))
        east = columns.setdefault(f"{prefix}longitude", np.full(len(times), np.nan))
        lost = np.logical_not(_is_fix(north, east))
        north[lost] = east[lost] = np.nan
    jumps, above_m = 0, np.zeros(len(times))
    if columns.keys() >= {"sea_level_m", "ground_sea_level_m"}:
        above_m = np.nan_to_num(columns["sea_level_m"] - columns["ground_sea_level_m"])
    splices = np.flatnonzero(np.diff(extras.pop("part", np.empty(0)))) + 1
    for start, end in pairwise([0, *splices, len(times)]):
        part = times[start:end], north[start:end], east[start:end]
        jumps += _drop_jumps(*part, above_m[start:end])
        _spread_repeats(*part)
    notes = [f"positions left out as impossible jumps: {jumps}"] if jumps else []
    return PoseTrack.from_columns(without_unknown(columns)), notes


def _drop_jumps(times: Column, north: Column, east: Column, above_m: Column) -> int:
    rows = np.flatnonzero(~np.isnan(north))
    steps_m = np.hypot(np.diff(north[rows]), np.diff(east[rows])) * METRES_PER_DEGREE
    suspects = np.flatnonzero(steps_m > _SLACK_M + MAX_SPEED_M_S * np.diff(times[rows])) + 1
    if not len(suspects):
        return 0
    # Work outwards from the longest steady run, because the first fix may be the wrong one.
    bounds = np.concatenate([[0], suspects, [len(rows)]])
    longest, dropped = np.diff(bounds).argmax(), 0
    first, last = bounds[longest], bounds[longest + 1] - 1
    lead_in = min(last - first, 100)
    for outwards in (rows[last - lead_in :], rows[first + lead_in :: -1]):
        jumps = JumpFilter(_FILE_SETTLE_S)
        for row in outwards.tolist():
            position = Position(north.item(row), east.item(row))
            if not jumps.accepts(times.item(row), position, above_m.item(row)):
                north[row] = east[row] = math.nan
                dropped += 1
    return dropped


def _spread_repeats(times: Column, north: Column, east: Column) -> None:
    """Where cues outrun the receiver, move each repeat of a fix along the way to the next one."""
    if len(times) < 3:
        return
    is_new = np.concatenate([[True], (np.diff(north) != 0) | (np.diff(east) != 0)])
    fresh, run = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    brief = np.append((np.diff(times[fresh]) <= _MAX_REPEAT_S) & ~np.isnan(north[fresh[1:]]), False)
    rows = np.flatnonzero(~is_new & brief[run])
    before, after = fresh[run[rows]], fresh[run[rows] + 1]
    share = (times[rows] - times[before]) / (times[after] - times[before])
    north[rows] += share * (north[after] - north[before])
    east[rows] = (east[rows] + share * ((east[after] - east[before] + 180) % 360 - 180) + 180) % 360 - 180
