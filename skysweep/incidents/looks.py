"""What the analysis of one frame hands to the merger."""

from dataclasses import dataclass

from skysweep.geo.camera import Camera, Points
from skysweep.geo.locate import Fix
from skysweep.telemetry.pose import Pose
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


@dataclass(frozen=True)
class Look:
    """One analysed frame."""

    recording: Recording
    video_time_s: float
    size_px: tuple[int, int]
    pose: Pose | None
    camera: Camera | None
    weather: Weather
    sightings: list[Sighting]
    motion: Points | None = None
    """The 2×3 matrix from the last look's pixels to this one's, where it was needed and found."""

    @property
    def time(self) -> float:
        """The Unix time of capture."""
        return self.recording.started_at + self.video_time_s
