"""The only place where the two profiles differ."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from skysweep.errors import ServiceError
from skysweep.services.redis_client import connect
from skysweep.services.triton_registry import announced
from skysweep.settings import Settings
from skysweep.transport.log import PacketLog
from skysweep.transport.redis_log import RedisLog

if TYPE_CHECKING:
    from skysweep.vision.opinion import Opinion
    from skysweep.vision.triton import TritonEnsemble
    from skysweep.vision.types import Ensemble


def open_log(settings: Settings) -> PacketLog:
    """The packet log at the address in `settings`."""
    log = settings.log
    if log.backend == "redis":
        return RedisLog(connect(settings), settings.data_dir / "video", log.retention_hours)
    require_fleet_extra()
    from skysweep.transport.kafka_log import KafkaLog
    from skysweep.transport.kafka_options import client_options

    return KafkaLog(client_options(log), log.kafka_topic, log.retention_hours)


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


def require_fleet_extra() -> None:
    """Raise `ServiceError` unless the Kafka and Triton clients are installed."""
    if not all(map(find_spec, ("aiokafka", "tritonclient"))):
        raise ServiceError("the fleet profile needs its extra: run `pip install '.[fleet]'` in the checkout")
