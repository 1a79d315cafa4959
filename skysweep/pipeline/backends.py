"""The only place where the two profiles differ."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from skysweep.errors import ServiceError
from skysweep.services.redis_client import connect
from skysweep.settings import Settings
from skysweep.transport.log import PacketLog
from skysweep.transport.redis_log import RedisLog

if TYPE_CHECKING:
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

        return LocalEnsemble(models.folder, threads, models.enhancement, models.edge_filter)
    require_fleet_extra()
    from skysweep.vision.triton import TritonEnsemble

    ensemble = TritonEnsemble(models.triton_address or "")
    if not ensemble.is_ready():
        raise ServiceError(f"Triton at {models.triton_address} does not answer, or has no model `skysweep`")
    return ensemble


def require_fleet_extra() -> None:
    """Raise `ServiceError` unless the Kafka and Triton clients are installed."""
    if not all(map(find_spec, ("aiokafka", "tritonclient"))):
        raise ServiceError("the fleet profile needs its extra: run `pip install '.[fleet]'` in the checkout")
