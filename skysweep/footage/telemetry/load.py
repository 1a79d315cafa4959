"""Finds and reads the telemetry of a video or photo."""

from collections.abc import Callable
from dataclasses import replace
from datetime import tzinfo
from functools import lru_cache
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.files import require_content
from skysweep.footage.telemetry.align import Alignment, align_bare_video, align_cues, zone_error_s
from skysweep.footage.telemetry.formats import all_formats, format_of, formats_of_kind, suffixes_of, titles_of
from skysweep.footage.telemetry.join import join
from skysweep.footage.telemetry.photo import read_photo
from skysweep.footage.telemetry.record import Telemetry, find_sidecar, in_zone
from skysweep.footage.video.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from skysweep.geo.pose import PoseTrack

MAX_LOGS_TRIED = 30
_MACHINES_ZONE = "this machine's"
_SAME_FLIGHT_S = 60.0
_NEEDS = {
    "position": ("latitude",),
    "height": ("height_m", "sea_level_m", "ellipsoid_m", "ground_sea_level_m"),
    "camera yaw": ("yaw_deg",),
    "camera pitch": ("pitch_deg",),
    "focal length": ("focal_35mm",),
}


def load_telemetry(video: Path, log: Path | None = None, zone: tzinfo | None = None) -> Telemetry:
    """Reads a video's or photo's telemetry, if any, and joins `log` or a matching log beside it.

    A clock with no time zone is taken to be in `zone`, or else in this machine's.
    """
    from skysweep.footage.telemetry.embedded import read_embedded  # A log by itself needs no FFmpeg.

    if video.suffix.lower() in PICTURE_SUFFIXES:
        return _described(read_photo(video), zone)
    try:
        sidecar = find_sidecar(video, suffixes_of(formats_of_kind(is_log=False)))
        found = format_of(sidecar) if sidecar else None
        own = found.read(sidecar) if sidecar and found and not found.is_log else read_embedded(video)
    except InputError as error:
        if log is None:
            raise
        own = Telemetry(notes=[str(error)])
    except OSError as error:
        raise InputError(f"{video}: {error.strerror}") from error
    return _described(_with_log(own, video, log, zone), zone)


def read_any(path: Path, log: Path | None = None, zone: tzinfo | None = None) -> Telemetry:
    """As `load_telemetry`, but also reads a sidecar file or a log by itself."""
    suffix, found = path.suffix.lower(), format_of(path)
    sidecars, logs = formats_of_kind(is_log=False), formats_of_kind(is_log=True)
    if found and not found.is_log:
        return _described(_with_log(found.read(path), path, log, zone), zone)
    if log is not None and (found or suffix in PICTURE_SUFFIXES):
        raise InputError(f"{path}: a log can be joined only to a video or {titles_of(sidecars)}")
    if found:
        return _described(found.read(path), zone)
    require_content(path)
    if suffix not in PICTURE_SUFFIXES | VIDEO_SUFFIXES | {".lrf"}:
        known = ", ".join(suffixes_of(sidecars) + suffixes_of(logs))
        raise InputError(f"{path}: not a video, a photo or a file ending in {known}")
    return load_telemetry(path, log, zone)


def _read_log(path: Path) -> Telemetry:
    if not (found := format_of(path)) or not found.is_log:
        raise InputError(f"{path}: a flight log is {titles_of(formats_of_kind(is_log=True))}")
    require_content(path)
    return _read_log_once(found.read, path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=4)
def _read_log_once(read: Callable[[Path], Telemetry], path: Path, *_version: int) -> Telemetry:
    """Cached, because each video of a flight is joined to the same log."""
    return read(path)


def _with_log(own: Telemetry, video: Path, given: Path | None, zone: tzinfo | None) -> Telemetry:
    if given is None and own.poses.to_columns().keys() >= {"yaw_deg", "pitch_deg"}:
        return own
    matches, notes = [], []
    for path in [given] if given else _logs_beside(video):
        log = None
        try:
            log = _read_log(path)
            trusted = given is not None or path.stem.lower() == video.stem.lower()
            matches.append((*_align(own, video, log, trusted, zone), log, path.name))
        except InputError as error:
            if given and log:
                raise InputError(f"{path} cannot be joined to {video.name}: {error}") from None
            if given:
                raise
            if log and len(own.poses):
                notes.append(f"{path.name} is not used: {error}")
    if not matches:
        return replace(own, notes=own.notes + notes)
    alignment, duration_s, log, name = min(matches, key=lambda match: match[0].misfit)
    return join(own, log, alignment, duration_s, name)


def _logs_beside(video: Path) -> list[Path]:
    suffixes = {suffix for each in all_formats() for suffix in each.found_beside}
    logs = [file for file in video.parent.iterdir() if file.suffix.lower() in suffixes]
    logs = [file for file in logs if not file.name.startswith(".")]
    return sorted(logs, key=lambda file: (file.stem.lower() != video.stem.lower(), file))[:MAX_LOGS_TRIED]


def _align(
    own: Telemetry, video: Path, log: Telemetry, trusted: bool, zone: tzinfo | None
) -> tuple[Alignment, float]:
    """Gives the alignment and the length of the video."""
    if not len(own.poses):
        from skysweep.footage.telemetry.embedded import read_clock

        clock = read_clock(video, zone)
        return align_bare_video(clock, log, trusted), clock.duration_s
    alignment = align_cues(own, log)
    # A planned route is flown the same way every time, so the path alone does not identify a flight.
    if not trusted and own.started_at is not None and log.started_at is not None:
        apart_s = zone_error_s(own.started_at - log.started_at - alignment.offset_s)
        if apart_s > _SAME_FLIGHT_S:
            raise InputError("it has the video's path, but at another time")
    times = own.poses.to_columns()["time_s"]
    return alignment, float(times[-1] + np.diff(times[-2:]).sum())


def count_lacking(poses: PoseTrack) -> dict[str, int]:
    """For each thing that placing a person needs, how many of the poses lack it."""
    columns, counts = poses.to_columns(), {}
    for need, names in _NEEDS.items():
        lacking = np.ones(len(poses), bool)
        for name in columns.keys() & names:
            lacking &= np.isnan(columns[name])
        counts[need] = int(lacking.sum())
    return counts


def _described(telemetry: Telemetry, zone: tzinfo | None) -> Telemetry:
    """Moves the clock to the right zone, and adds a note for each thing that the poses lack."""
    count = len(telemetry.poses)
    notes = [
        f"no {need}" + ("" if lacking == count else f" in {lacking:,} of {count:,} poses")
        for need, lacking in count_lacking(telemetry.poses).items()
        if lacking
    ]
    if telemetry.started_at is not None and not telemetry.zone_known:
        telemetry = replace(telemetry, started_at=in_zone(telemetry.started_at, zone))
    if count and telemetry.started_at is None:
        notes.append("no clock")
    elif count and not telemetry.zone_known:
        notes.append(f"no time zone, so {zone or _MACHINES_ZONE} is taken")
    return replace(telemetry, notes=notes + telemetry.notes)
