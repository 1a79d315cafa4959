"""DJI subtitle telemetry in the `[name: value]` dialect."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from skysweep.errors import InputError
from skysweep.telemetry.pose import Pose, PoseTrack

MAX_BYTES = 512 * 2**20

_TIMING = re.compile(r"\s*(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3})\s*-->")
_CLOCK = re.compile(r"(\d{4})-(\d\d)-(\d\d)[ T](\d\d):(\d\d):(\d\d)(?:[.,](\d{3}))?")
# The lookahead keeps a number that was cut off with the file from passing as a shorter one.
_FIELD = re.compile(r"\b([a-z_]{1,16})\s*:\s*([-+]?\d{1,9}(?:[.,]\d{1,20})?)(?=\]|,?\s)")


@dataclass(frozen=True)
class Telemetry:
    """A recording's poses, and the Unix time of its first frame if the file has a clock."""

    poses: PoseTrack
    started_at: float | None


def find_srt(video: Path) -> Path | None:
    """The subtitle file beside `video`, in any letter case."""
    siblings = sorted(video.parent.iterdir(), key=lambda file: file.stem != video.stem)
    return next((file for file in siblings if file.name.lower() == f"{video.stem}.srt".lower()), None)


def read_srt(path: Path) -> Telemetry:
    """Read every cue that has a position. DJI writes no time zone, so this machine's is taken."""
    poses: list[Pose] = []
    started_at = None
    for video_time_s, text in _cues(path):
        if started_at is None and (clock := _clock(text)) is not None:
            started_at = clock - video_time_s
        if (pose := _pose(video_time_s, text)) is not None:
            poses.append(pose)
    if not poses:
        raise InputError(f"{path}: no cue has a position in the form [latitude: …] [longitude: …]")
    return Telemetry(PoseTrack(poses), started_at)


def _cues(path: Path) -> Iterator[tuple[float, str]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the {MAX_BYTES >> 20} MiB that an SRT file may be")
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            start_s, body = None, list[str]()
            for line in lines:
                if timing := _TIMING.match(line):
                    if start_s is not None:
                        yield start_s, "".join(body)
                    hours, minutes, seconds, fraction = timing.groups()
                    start_s, body = int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}"), []
                else:
                    body.append(line)
            if start_s is not None:
                yield start_s, "".join(body)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _clock(text: str) -> float | None:
    if (match := _CLOCK.search(text)) is None:
        return None
    year, month, day, hour, minute, second, milliseconds = map(int, match.groups("0"))
    try:
        clock = datetime(year, month, day, hour, minute, second, milliseconds * 1000).astimezone()
    except (ValueError, OverflowError):
        return None
    return clock.timestamp() if 2000 <= year < 2200 else None


def _pose(video_time_s: float, text: str) -> Pose | None:
    fields = {name: float(value.replace(",", ".")) for name, value in _FIELD.findall(text.lower())}
    latitude, longitude = fields.get("latitude"), fields.get("longitude", fields.get("longtitude"))
    if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
        return None
    if latitude == longitude == 0:  # No satellite fix yet.
        return None
    focal_35mm, zoom = fields.get("focal_len"), fields.get("dzoom_ratio") or 1.0
    if focal_35mm is not None:
        # Older aircraft write whole tenths of a millimetre, and ten-thousandths for the zoom.
        focal_35mm /= 10 if focal_35mm >= 100 and re.search(r"(?i)focal_len\s*:\s*\d+\s*\]", text) else 1
        focal_35mm *= zoom / 10_000 if zoom >= 1000 else zoom
    angles = fields.get("gb_yaw"), fields.get("gb_pitch"), fields.get("gb_roll")
    return Pose(video_time_s, latitude, longitude, fields.get("rel_alt"), *angles, focal_35mm)
