"""Opens the terrain and the models: in this process, or on Triton for the fleet profile."""

from typing import TYPE_CHECKING

from skysweep.core.programs import require_fleet_extra
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings
from skysweep.search.store.tritons import TritonStore
from skysweep.vision.spec import DetectorSpec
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
    """Loaded once for each thread, which uses them for all of its recordings."""

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        self.terrain = open_terrain(settings)
        self.ensemble = open_ensemble(settings, threads)
        self.metres_per_pixel = DetectorSpec.load(settings.models.folder).metres_per_pixel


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
    ensemble = TritonEnsemble(
        settings.models, TritonStore(connect(settings)).announced if on_nodes else tuple
    )
    ensemble.check()
    return ensemble
