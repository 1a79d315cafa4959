"""Starts the servers that the settings give no address for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from pydantic import SecretStr

from skysweep.core.disk import full_disk_problem
from skysweep.core.errors import InputError
from skysweep.core.membership import Member, head_address, membership
from skysweep.core.process import Server
from skysweep.core.programs import require_fleet_extra
from skysweep.core.redis_client import connect, redis_errors
from skysweep.core.redis_server import local_redis
from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.pipeline.analysis.models import open_ensemble
from skysweep.search.store.store import Store
from skysweep.server.startup.kafka_server import local_kafka
from skysweep.server.startup.triton_server import local_triton

T = TypeVar("T")


@dataclass(frozen=True)
class Stack:
    settings: Settings
    """With every address filled in."""
    servers: list[Server]

    def wait_until_ready(self) -> None:
        """Raises `ServiceError` for the first service, ours or the user's, that cannot be used."""
        for server in self.servers:
            server.wait_until_ready()
        with connect(self.settings) as redis, redis_errors(redis):
            Store(redis).migrate()
        open_log(self.settings).writer().close()
        if self.settings.models.backend == "triton":
            open_ensemble(self.settings, threads=1)

    def revive(self) -> None:
        """Start again any server that has died; it keeps its address and its data."""
        for server in self.servers:
            if server.name == "Kafka" and full_disk_problem(self.settings.data_dir):
                server.stop()  # It would fill the reserve with video.
            else:
                server.revive()


@contextmanager
def local_servers(settings: Settings, durable: bool = True) -> Iterator[Stack]:
    """Start them, without waiting for them, and stop them afterwards."""
    if settings.log.backend == "kafka" or settings.models.backend == "triton":
        require_fleet_extra()
    places = settings.data_dir, settings.cache_dir
    log, models, redis_url, ray = settings.log, settings.models, settings.redis_url, settings.ray
    if (member := membership(ray)) is not None:
        ray = ray.model_copy(update={"address": head_address(ray)})
    member = member if member and member.on_network else None
    if member and log.backend != "kafka":
        raise InputError("the embedded log's video is on one machine: a cluster needs --profile fleet")
    servers: list[Server] = []
    with ExitStack() as stack:

        def start(server: Server, reach: T) -> T:
            stack.callback(server.stop)
            server.start()
            servers.append(server)
            return reach

        if redis_url is None:
            redis_url = SecretStr(start(*local_redis(*places, durable, member)))
        if models.backend == "triton" and models.triton_address is None:
            models = start(*local_triton(*places, models, member or Member.alone()))
            models = models.model_copy(update={"triton_nodes": member is not None})
        if log.backend == "kafka" and log.kafka_address is None:
            log = start(*local_kafka(*places, log, member or Member.alone()))
        filled = {"log": log, "models": models, "redis_url": redis_url, "ray": ray}
        yield Stack(settings.model_copy(update=filled), servers)
