"""Lays a flight log's poses over a video's, once they are aligned."""

from dataclasses import replace

import numpy as np

from skysweep.footage.telemetry.align import Alignment
from skysweep.footage.telemetry.plausible import GPS_ERROR_M, METRES_PER_DEGREE
from skysweep.footage.telemetry.record import Telemetry
from skysweep.geo.pose import MAX_GAP_S, WRAPPING_FIELDS, Column, Columns, PoseTrack, without_unknown

_FLIP_DEG = 90.0


def join(own: Telemetry, log: Telemetry, alignment: Alignment, duration_s: float, log_name: str) -> Telemetry:
    """The source with more poses sets the times and the values, and the other fills in what it lacks."""
    ours, theirs = own.poses.to_columns(), log.poses.to_columns()
    theirs["time_s"] = (theirs["time_s"] - alignment.offset_s).round(6)
    if alignment.uncertain_s and not len(own.poses):
        theirs["gps_error_m"] = _with_timing_error(theirs, alignment.uncertain_s)
    times = theirs["time_s"]
    first, last = max(int((times <= 0).sum()) - 1, 0), int((times < duration_s).sum()) + 1
    if last - first > len(own.poses) or "gps_error_m" in ours:
        times, sources = np.union1d(times[first:last], ours["time_s"]), (theirs, ours)
    else:
        times, sources = ours["time_s"], (ours, theirs)
    columns, spare = (_resample(source, times) for source in sources)
    if "gps_error_m" in spare:  # This error holds only where the spare source gives the position.
        spare["gps_error_m"] = np.where(np.isnan(columns["latitude"]), spare["gps_error_m"], np.nan)
    for name, values in spare.items():
        first_choice = columns.get(name, values)
        columns[name] = np.where(np.isnan(first_choice), values, first_choice)
    has_clock = log.started_at is not None
    notes = [f"the video starts {alignment.offset_s:.1f} s into {log_name}, by {alignment.basis}"]
    return replace(
        own,
        poses=PoseTrack.from_columns(without_unknown(columns) | {"time_s": times}),
        started_at=own.started_at if log.started_at is None else log.started_at + alignment.offset_s,
        notes=own.notes + log.notes + notes,
        source=" and ".join(filter(None, (own.source, log.source))),
        zone_known=has_clock or own.zone_known,
        hints={},
    )


def _with_timing_error(columns: Columns, uncertain_s: float) -> Column:
    """The position error, widened by the distance that the aircraft flies in `uncertain_s`."""
    times, north, east = columns["time_s"], columns["latitude"], columns["longitude"]
    east_deg = ((np.diff(east) + 180) % 360 - 180) * np.cos(np.radians(north[1:]))
    steps_m = np.hypot(np.diff(north), east_deg) * METRES_PER_DEGREE
    speeds = np.append(steps_m / np.diff(times).clip(min=0.01), 0)
    error_m = np.nan_to_num(columns.get("gps_error_m", np.nan), nan=GPS_ERROR_M)
    widened: Column = np.hypot(error_m, np.nan_to_num(speeds) * uncertain_s)
    return widened


def _resample(columns: Columns, times: Column) -> Columns:
    """The values at other times; NaN in gaps and beyond the ends."""
    own = columns["time_s"]
    if own is times or not len(own):
        return dict(columns) if len(own) else {}
    before = (own.searchsorted(times, side="right") - 1).clip(min=0)
    after = np.where(own[before] == times, before, (before + 1).clip(max=len(own) - 1))
    span_s = own[after] - own[before]
    share = (times - own[before]) / np.where(span_s > 0, span_s, 1)
    share[(times < own[0]) | (times > own[-1]) | (span_s > MAX_GAP_S)] = np.nan
    resampled = {"time_s": times}
    for name in columns.keys() - {"time_s"}:
        start, step = columns[name][before], columns[name][after] - columns[name][before]
        if name in WRAPPING_FIELDS:
            turn = (step + 180) % 360 - 180
            # A gimbal's yaw and roll flip together; nothing lies between the two readings.
            values = start + turn * np.where(np.abs(turn) > _FLIP_DEG, share.round(), share)
            low = 0 if (columns[name] > 180).any() else -180  # Keep to the range that the source uses.
            resampled[name] = values - 360 * np.floor((values - low) / 360)
        else:
            resampled[name] = start + step * share
    return resampled
