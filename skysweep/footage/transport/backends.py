"""Chooses the packet log, which is one of the two things that differ between the profiles."""

from skysweep.core.programs import require_fleet_extra
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings
from skysweep.footage.transport.log import PacketLog
from skysweep.footage.transport.redis_log import RedisLog


def open_log(settings: Settings) -> PacketLog:
    log = settings.log
    if log.backend == "redis":
        return RedisLog(connect(settings), settings.data_dir / "video", log.retention_hours)
    require_fleet_extra()
    from skysweep.footage.transport.kafka_log import KafkaLog
    from skysweep.footage.transport.kafka_options import client_options

    return KafkaLog(client_options(log), log.kafka_topic, log.retention_hours)
