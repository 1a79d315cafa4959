"""The models and terrain that one thread uses for all of its recordings."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from skysweep.navigation.navigator import Navigator
from skysweep.pipeline.analyser import FrameAnalyser
from skysweep.pipeline.backends import open_ensemble
from skysweep.pipeline.frames import Frames
from skysweep.pipeline.pace import Pace
from skysweep.settings import Settings
from skysweep.telemetry.pose import PoseTrack
from skysweep.transport.messages import Chunk
from skysweep.vision.detector import DetectorSpec

if TYPE_CHECKING:
    from skysweep.geo.terrain import Terrain


def open_terrain(settings: Settings) -> "Terrain | None":
    """The terrain files of the settings, if any; raises `InputError` for one that cannot be used."""
    if not settings.terrain.files:
        return None
    from skysweep.geo.terrain import Terrain  # GDAL takes a moment to load.

    return Terrain(settings.terrain.files)


class Tools:
    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        self._terrain = open_terrain(settings)
        self._ensemble = open_ensemble(settings, threads)
        self._metres_per_pixel = DetectorSpec.load(settings.models.folder).metres_per_pixel

    def frames(
        self,
        first: Chunk,
        reports: PoseTrack,
        on_problem: Callable[[str], None],
        learned: Mapping[str, float] | None = None,
    ) -> Frames:
        """For the recording that `first` belongs to."""
        navigator = Navigator(first.recording, reports, self._terrain, self.settings, learned)
        return Frames(first, navigator, Pace(self.settings.search), on_problem)

    def analyser(self) -> FrameAnalyser:
        """For one recording."""
        return FrameAnalyser(self._ensemble, self._metres_per_pixel, self.settings.search.min_score)
