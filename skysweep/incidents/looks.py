"""What the analysis of one frame hands to the merger."""

from dataclasses import dataclass

from skysweep.coverage.sweep import Sweep
from skysweep.geo.camera import Points
from skysweep.geo.view import Fix
from skysweep.navigation.navigator import Whereabouts
from skysweep.transport.messages import Recording
from skysweep.vision.types import Weather


@dataclass(frozen=True)
class Sighting:
    """One box in one frame."""

    box: tuple[float, float, float, float]
    score: float
    fix: Fix | None
    picture: bytes
    """A JPEG of the box and its surroundings."""
    replaces: tuple[tuple[int, str], ...] = ()
    """The incidents and keys of the runs whose best sighting this was, in an earlier edition."""


@dataclass(frozen=True)
class Look:
    """One analysed frame."""

    recording: Recording
    video_time_s: float
    whereabouts: Whereabouts
    size_px: tuple[int, int]
    weather: Weather
    sightings: list[Sighting]
    motion: Points | None = None
    """The 2×3 matrix from the last look's pixels to this one's, where it was found."""
    gap_s: float = 0.0
    lane: int = 0
    """Looks of one recording with the same lane are in order and unbroken."""
    sweep: Sweep | None = None
    """The ground that it searched, if any."""
    lag_s: float | None = 0.0
    """How long ago its video reached the log; None for a look from the backlog."""

    @property
    def time(self) -> float:
        """The Unix time of capture."""
        return self.whereabouts.time
