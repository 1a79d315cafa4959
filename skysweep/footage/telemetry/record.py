"""What a file says of its recording, and the checks that every file reader shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import BinaryIO, NamedTuple

from skysweep.core.errors import InputError
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Columns, PoseTrack

MAX_BYTES = 512 * 2**20
MAX_POSES = 1_000_000


@dataclass(frozen=True)
class Telemetry:
    """Poses timed from the start of a recording."""

    poses: PoseTrack = field(default_factory=PoseTrack)
    started_at: float | None = None
    """The Unix time at which `time_s` is 0, if there is a clock."""
    optics: Optics = field(default_factory=Optics)
    camera_model: str | None = None
    serial: str | None = None
    notes: list[str] = field(default_factory=list)
    """What is missing or was left out, for the operator."""
    source: str | None = None
    """The formats that were read, in words."""
    zone_known: bool = True
    """False for a clock with no zone. A reader takes that as UTC, and `load` moves it to the right zone."""
    hints: Columns = field(default_factory=dict, repr=False)
    """For each pose, what helps to align a video with a log: `home_distance_m` and `recording`."""


class VideoClock(NamedTuple):
    """What a video with no telemetry says of its own time."""

    duration_s: float
    created_at: float | None


def in_zone(clock_as_utc: float, zone: tzinfo | None) -> float:
    """The Unix time at which clocks in `zone`, or else on this machine, showed that reading."""
    return datetime.fromtimestamp(clock_as_utc, UTC).replace(tzinfo=zone).timestamp()


@contextmanager
def open_telemetry(path: Path) -> Iterator[BinaryIO]:
    """The file, if it is one, holds something and is within the limit."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path}: not a file")
        if size == 0:
            raise InputError(f"{path}: the file is empty, with no cue, row or packet")
        if size > MAX_BYTES:
            raise InputError(f"{path}: larger than the {MAX_BYTES >> 20} MiB that a telemetry file may be")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
