import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from skysweep.cli._options import flight_log_option, path_type, zone_option
from skysweep.core.errors import InputError

if TYPE_CHECKING:
    from skysweep.footage.telemetry.record import Telemetry

_RANGES = {
    "height_m": ("Above take-off", " m"),
    "sea_level_m": ("Above sea level", " m"),
    "ellipsoid_m": ("Above ellipsoid", " m"),
    "stated_altitude_m": ("Stated altitude", " m, of unknown datum"),
    "ground_sea_level_m": ("Ground in view", " m"),
    "yaw_deg": ("Camera yaw", "°"),
    "pitch_deg": ("Camera pitch", "°"),
    "roll_deg": ("Camera roll", "°"),
    "aircraft_yaw_deg": ("Aircraft yaw", "°"),
    "focal_35mm": ("Focal length", " mm, 35 mm equivalent"),
    "zoom": ("Zoom", "×"),
    "gps_error_m": ("Position error", " m"),
}


@click.command()
@click.argument("file", type=path_type)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each pose.")
@flight_log_option("--log", type=path_type, metavar="FILE", help="The flight's log.")
@zone_option
def command(file: Path, as_json: bool, log: Path | None, time_zone: str | None) -> None:
    """Show what is understood of a video, photo, SRT, flight log or KLV file, and what is missing."""
    from skysweep.core.files import printable
    from skysweep.footage.telemetry.load import read_any

    telemetry = read_any(file, log, ZoneInfo(time_zone) if time_zone else None)
    if not len(telemetry.poses):
        searched = "no position: no SRT or matching log beside it, no KLV or subtitles in it"
        raise InputError(f"{file}: {'; '.join(telemetry.notes) or searched}")
    if as_json:
        for pose in telemetry.poses:
            values = {
                name: None if value is None else round(value, 9) for name, value in pose._asdict().items()
            }
            times = {"time": _time(telemetry, pose.time_s), "video_time_s": values.pop("time_s")}
            click.echo(json.dumps(times | values))
    else:
        for label, text in _summary(telemetry):
            click.echo(f"{label:<16} {printable(text)}")
    for note in telemetry.notes:
        click.echo(f"{'Note':<16} {printable(note)}", err=as_json)


def _time(telemetry: "Telemetry", time_s: float) -> str | None:
    if telemetry.started_at is None:
        return None
    try:
        clock = datetime.fromtimestamp(round(telemetry.started_at + time_s, 3), UTC)
        return (clock if telemetry.zone_known else clock.astimezone()).isoformat(timespec="milliseconds")
    except (ValueError, OverflowError):
        return None


def _summary(telemetry: "Telemetry") -> Iterator[tuple[str, str]]:
    import numpy as np

    from skysweep.footage.telemetry.align import recordings

    columns = telemetry.poses.to_columns()
    times = columns["time_s"]
    extent = f"{len(times):,} poses, {times[0]:.1f} to {times[-1]:.1f} s" if len(times) > 1 else "1 pose"
    yield "Read", f"{telemetry.source}: {extent}"
    facts = {"Time": _time(telemetry, times[0]), "Camera": telemetry.camera_model, "Serial": telemetry.serial}
    yield from ((label, text) for label, text in facts.items() if text)
    positions = ("First position", "", 0), ("Last position", "", -1), ("Take-off", "takeoff_", 0)
    for label, prefix, end in positions:
        if (north := columns.get(f"{prefix}latitude")) is not None and (end == 0 or len(times) > 1):
            row = np.flatnonzero(~np.isnan(north))[end]
            yield label, f"{north[row]:.7f}, {columns[f'{prefix}longitude'][row]:.7f}"
    for name, (label, unit) in _RANGES.items():
        if name in columns:
            low, high = f"{np.nanmin(columns[name]):.1f}", f"{np.nanmax(columns[name]):.1f}"
            yield label, (low if low == high else f"{low} to {high}") + unit
    if any(telemetry.optics.distortion):
        yield "Distortion", ", ".join(f"{each:g}" for each in telemetry.optics.distortion)
    if marks := recordings(telemetry):
        yield "Recordings", ", ".join(f"{start_s:.1f} to {end_s:.1f} s" for start_s, end_s in marks)
