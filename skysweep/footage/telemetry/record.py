"""What a telemetry file holds, how a format is declared, and the checks that every reader shares."""

from collections.abc import Callable, Collection, Iterator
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
    """The columns that help to align a video with a log: `home_distance_m` and `recording`."""


@dataclass(frozen=True)
class TelemetryFormat:
    """What each module of `formats/` declares as its `FORMAT`."""

    title: str
    """How help and error messages name such a file, as in "a MAVLink .tlog"."""
    suffixes: tuple[str, ...]
    """In lower case, with the dot."""
    recognise: Callable[[bytes], int]
    """Counts this format's marks in the start of a file. Among formats of one suffix, the most marks win."""
    read: Callable[[Path], Telemetry]
    """Raises `InputError` for a file that it cannot use."""
    found_beside: tuple[str, ...] = ()
    """Logs with these suffixes are tried, unasked, on each video in their folder."""
    is_log: bool = True
    """False for a sidecar file, which has the name of one video and is timed from its first frame."""


class VideoClock(NamedTuple):
    """What a video with no telemetry says of its own time."""

    duration_s: float
    created_at: float | None


def in_zone(clock_as_utc: float, zone: tzinfo | None) -> float:
    """The Unix time at which clocks in `zone`, or else on this machine, showed that reading."""
    return datetime.fromtimestamp(clock_as_utc, UTC).replace(tzinfo=zone).timestamp()


def too_many(path: Path, what: str) -> InputError:
    return InputError(f"{path}: more than the {MAX_POSES:,} {what} may have")


def find_sidecar(video: Path, suffixes: Collection[str]) -> Path | None:
    """The file beside `video` that has its name and one of `suffixes`, in any letter case."""
    wanted = {(video.stem + suffix).lower() for suffix in suffixes}
    found = (file for file in video.parent.iterdir() if file.name.lower() in wanted)
    return min(found, key=lambda file: file.stem != video.stem, default=None)


@contextmanager
def open_telemetry(path: Path) -> Iterator[BinaryIO]:
    """Opens a file, or raises `InputError` if it is missing, empty or too large."""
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
