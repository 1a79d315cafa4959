"""The models and terrain that one thread uses for all of its recordings."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from skysweep.core.programs import require_fleet_extra
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings
from skysweep.footage.transport.messages import Chunk
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.analysis.frame_analyser import FrameAnalyser
from skysweep.pipeline.analysis.navigator import Navigator
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.recording import Frames
from skysweep.search.store.tritons import announced
from skysweep.vision.detector import DetectorSpec
from skysweep.vision.types import Ensemble

if TYPE_CHECKING:
    from skysweep.geo.terrain import Terrain
    from skysweep.vision.opinion import Opinion
    from skysweep.vision.triton import TritonEnsemble


def open_terrain(settings: Settings) -> "Terrain | None":
    """The terrain files of the settings, if any; raises `InputError` for one that cannot be used."""
    if not settings.terrain.files:
        return None
    from skysweep.geo.terrain import Terrain  # GDAL takes a moment to load.

    return Terrain(settings.terrain.files)


class Models:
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


def open_ensemble(settings: Settings, threads: int) -> "Ensemble":
    """The ensemble, for one thread's use."""
    models = settings.models
    if models.backend == "local":
        from skysweep.vision.ensemble import LocalEnsemble

        return LocalEnsemble(models.folder, threads, models.enhancement, models.edge_filter, models.precision)
    return _open_triton(settings)


def open_opinion(settings: Settings, threads: int) -> "Opinion | None":
    """The second opinion, for one thread's use: on Triton where that has one, and otherwise here."""
    if (folder := settings.models.opinion_folder(settings.cache_dir)) is None:
        return None
    from skysweep.vision.opinion import load_opinion
    from skysweep.vision.runtime import Processor

    if settings.models.backend == "triton" and (triton := _open_triton(settings)).has_opinion():
        return triton.opinion
    return load_opinion(folder, Processor(threads, settings.models.precision))


def _open_triton(settings: Settings) -> "TritonEnsemble":
    require_fleet_extra()
    from skysweep.vision.triton import TritonEnsemble

    on_nodes = settings.models.triton_nodes and settings.ray.address is not None
    ensemble = TritonEnsemble(settings.models, partial(announced, connect(settings)) if on_nodes else tuple)
    ensemble.check()
    return ensemble
