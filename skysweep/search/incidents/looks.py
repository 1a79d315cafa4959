"""What the analysis of one frame hands to the merger."""

from dataclasses import dataclass

from skysweep.footage.transport.messages import Recording
from skysweep.geo.camera import Points
from skysweep.geo.earth import Position
from skysweep.geo.pose import Pose
from skysweep.geo.view import Fix, Slips
from skysweep.search.coverage.sweep import Sweep
from skysweep.vision.types import Weather


@dataclass(frozen=True)
class FrameLocation:
    """What is known of where one frame was taken."""

    time: float
    """The Unix time of capture."""
    pose: Pose | None = None
    located: bool = False
    footprint: tuple[Position, ...] = ()
    coarse: Fix | None = None
    """A wide circle round the drone, for when the camera's direction or height is not known."""
    caveats: tuple[str, ...] = ()
    reference: str = ""
    """Looks by one drone with the same reference have the same bias."""
    slips: Slips | None = None
    settled: bool = False
    """Whether the distance to the ground is known well enough to scale the frame by."""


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
    location: FrameLocation
    size_px: tuple[int, int]
    weather: Weather
    sightings: list[Sighting]
    motion: Points | None = None
    """The 2×3 matrix from the last look's pixels to this one's, where it was found."""
    gap_s: float = 0.0
    session: int = 0
    """Looks of one recording with the same session are in order and unbroken."""
    sweep: Sweep | None = None
    """The ground that it searched, if any."""
    lag_s: float | None = 0.0
    """How long ago its video reached the log; None for a look from the backlog."""

    @property
    def time(self) -> float:
        """The Unix time of capture."""
        return self.location.time
