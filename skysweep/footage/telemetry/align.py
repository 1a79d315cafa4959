"""Finds where in a flight log a video begins. An offset is the log's time at the video's first frame."""

from typing import NamedTuple

import numpy as np

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.record import Telemetry, VideoClock
from skysweep.geo.earth import Position, position_to_offset
from skysweep.geo.pose import MAX_GAP_S, Column, Columns

_ZONE_STEP_S, _MAX_ZONE_S = 900.0, 26 * 3600.0
_CLOCK_TOLERANCE_S = 3.0
_LENGTH_TOLERANCE_S = 2.0
_SAME_MOMENT_S = 1.0
_COARSE_STEP_S, _FINE_STEP_S = 0.25, 0.02
_SAMPLES = 120
_OFFSETS_AT_ONCE = 2000
_POSITION_SIGMA_M, _LENGTH_SIGMA_M = 1.5, 0.3
_MAX_SQUARE = 25.0
"""Squared differences are capped at this, so that a few wild values cannot outvote the rest."""
_MAX_MISFIT = 4.0
_RIVAL_MARGIN = 0.1


class Alignment(NamedTuple):
    offset_s: float
    misfit: float
    """Where several logs fit a video, the one with the lowest is used."""
    basis: str
    uncertain_s: float = 0.0


def zone_error_s(difference_s: float) -> float:
    """How far two clocks are from differing by a time zone alone."""
    if abs(difference_s) > _MAX_ZONE_S:
        return abs(difference_s)
    return abs((difference_s + _ZONE_STEP_S / 2) % _ZONE_STEP_S - _ZONE_STEP_S / 2)


def recordings(log: Telemetry) -> list[tuple[float, float]]:
    """The start and end of each video that the log says was recorded."""
    if "recording" not in log.hints:
        return []
    times = log.poses.to_columns()["time_s"]
    edges = np.flatnonzero(np.diff(log.hints["recording"] > 0, prepend=False, append=False))
    return [(float(times[start]), float(times[end - 1])) for start, end in edges.reshape(-1, 2)]


class _Comparison:
    """Compares a sample of the cues with the log, by position, height and distance from home."""

    def __init__(self, cues: Telemetry, log: Telemetry) -> None:
        ours, theirs = cues.poses.to_columns() | cues.hints, log.poses.to_columns() | log.hints
        ours, theirs = _located(ours, _SAMPLES), _located(theirs)
        origin = Position(float(ours["latitude"][0]), float(ours["longitude"][0]))
        east_m, north_m = position_to_offset(Position(origin.latitude, 0), Position(origin.latitude + 1, 1))
        for each in (ours, theirs):
            each["east"] = ((each["longitude"] - origin.longitude + 180) % 360 - 180) * east_m
            each["north"] = (each["latitude"] - origin.latitude) * north_m
        position_m = np.nan_to_num(ours.get("gps_error_m", np.zeros(1))).max(initial=_POSITION_SIGMA_M)
        sigmas = {"east": position_m, "north": position_m}
        sigmas |= {"height_m": _LENGTH_SIGMA_M, "home_distance_m": _LENGTH_SIGMA_M}
        self._pairs = {
            name: (ours[name] / sigma, theirs[name] / sigma)
            for name, sigma in sigmas.items()
            if name in ours and name in theirs
        }
        self.cue_times, self.log_times = ours["time_s"], theirs["time_s"]

    def misfits(self, offsets: Column, names: tuple[str, ...] = ()) -> Column:
        """The mean squared difference at each offset; infinite where the log has under half the cues."""
        times = self.cue_times[:, None] + offsets
        inside = (times >= self.log_times[0] - MAX_GAP_S) & (times <= self.log_times[-1] + MAX_GAP_S)
        total = np.zeros(times.shape)
        for name, (ours, theirs) in self._pairs.items():
            if not names or name in names:
                squares = (np.interp(times, self.log_times, theirs) - ours[:, None]) ** 2
                total += np.fmin(squares, _MAX_SQUARE) * ~np.isnan(ours[:, None])
        share = inside.mean(axis=0)
        mean = (total * inside).mean(axis=0) / share.clip(min=0.5)
        return np.where(share >= 0.5, mean + 1 - share, np.inf)

    def candidates(self) -> Column:
        """Offsets that put the middle cue on a row of the log."""
        steps = np.unique((self.log_times / _COARSE_STEP_S).round())
        near: Column = np.unique(steps[:, None] + np.arange(-2, 3)) * _COARSE_STEP_S
        return near - float(np.median(self.cue_times))


def _located(columns: Columns, limit: int | None = None) -> Columns:
    rows = np.flatnonzero(~np.isnan(columns["latitude"]))
    if limit and len(rows) > limit:
        rows = rows[np.linspace(0, len(rows) - 1, limit).astype(int)]
    return {name: values[rows] for name, values in columns.items()}


def align_cues(cues: Telemetry, log: Telemetry) -> Alignment:
    """Aligns by the path flown. Where that fits several moments, as in a hover, marks or clocks decide."""
    comparison = _Comparison(cues, log)
    offsets = comparison.candidates()
    batches = np.array_split(offsets, len(offsets) // _OFFSETS_AT_ONCE + 1)
    misfits = np.concatenate([comparison.misfits(batch) for batch in batches])
    fine = offsets[misfits.argmin()] + np.arange(-_COARSE_STEP_S, _COARSE_STEP_S, _FINE_STEP_S)
    best_s = float(fine[comparison.misfits(fine).argmin()])
    # The distance from home cannot reject a log, because the pilot may have moved the home point.
    misfit = float(comparison.misfits(np.array([best_s]), ("east", "north", "height_m"))[0])
    if not misfit < _MAX_MISFIT:
        raise InputError("its path does not match the video's")
    rivals = offsets[misfits <= misfits.min() * (1 + _RIVAL_MARGIN) + _RIVAL_MARGIN]
    is_clear = np.abs(rivals - best_s).max() <= _SAME_MOMENT_S
    # A cue's values are read at some time while it shows, so slow cues place the start less well than a mark.
    cue_s = float(np.median(np.diff(times))) if len(times := cues.poses.to_columns()["time_s"]) > 1 else 0.0

    def fits(offset_s: float) -> bool:
        if is_clear:
            return abs(offset_s - best_s) < cue_s
        return bool(np.abs(rivals - offset_s).min() <= _SAME_MOMENT_S)

    shortest_s = times[-1] - _LENGTH_TOLERANCE_S
    marks = [start_s for start_s, end_s in recordings(log) if fits(start_s) and end_s - start_s > shortest_s]
    if len(marks) == 1:
        return Alignment(marks[0], misfit, "the path flown and the log's recording mark")
    if is_clear:
        return Alignment(best_s, misfit, "the path flown")
    if len(by_clock := [each for each in _zone_offsets(cues.started_at, log) if fits(each)]) == 1:
        return Alignment(by_clock[0], misfit, "the path flown and the clocks", _SAME_MOMENT_S)
    raise InputError("the video's path fits it at several moments, and no clock decides")


def _zone_offsets(started_at: float | None, log: Telemetry) -> list[float]:
    if started_at is None or log.started_at is None:
        return []
    zones_s = np.arange(-_MAX_ZONE_S, _MAX_ZONE_S, _ZONE_STEP_S)
    return [started_at - log.started_at + float(zone_s) for zone_s in zones_s]


def align_bare_video(video: VideoClock, log: Telemetry, trusted: bool) -> Alignment:
    """Aligns a video with no telemetry. Unless the log is `trusted`, length and clock must both agree."""
    marks = recordings(log)
    alike = [start for start, end in marks if abs(end - start - video.duration_s) < _LENGTH_TOLERANCE_S]
    if video.created_at is not None and log.started_at is not None:
        offset_s = video.created_at - log.started_at
        timely = [each for each in alike if zone_error_s(offset_s - each) < _CLOCK_TOLERANCE_S]
        if len(timely) == 1:
            misfit = zone_error_s(offset_s - timely[0])
            return Alignment(timely[0], misfit, "the recording's length and clock", _SAME_MOMENT_S)
        if trusted and len(alike) != 1 and -video.duration_s < offset_s < log.poses.newest_time_s:
            return Alignment(offset_s, _CLOCK_TOLERANCE_S, "the clocks alone", _CLOCK_TOLERANCE_S)
    if trusted and len(alike) == 1:
        return Alignment(alike[0], _CLOCK_TOLERANCE_S, "the recording's length", _SAME_MOMENT_S)
    raise InputError("neither the video's length nor its creation time places it in the log")
