"""Puts the ingest actors and the API on Ray."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from skysweep.errors import ServiceError
from skysweep.incidents import keys
from skysweep.incidents.store import Store
from skysweep.services.redis_client import connect, redis_errors
from skysweep.settings import Settings

from .ingest import IngestActor
from .local_ray import local_ray

_READY_TIMEOUT_S = 120


@contextmanager
def run(settings: Settings, wait_for_services: Callable[[], None]) -> Iterator[None]:
    """Ray starts alongside the other services; what runs on it waits for `wait_for_services`."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ExitStack() as exits:
        exits.enter_context(_your_ray(settings.ray.address) if settings.ray.address else local_ray())
        import ray

        from .serving import serving

        wait_for_services()
        count = settings.ray.ingest_actors
        with connect(settings) as redis, redis_errors(redis):
            redis.delete(*map(keys.heartbeat, range(count)))
            actor = ray.remote(max_restarts=-1, num_cpus=0, scheduling_strategy="SPREAD")(IngestActor)
            actors = [actor.remote(settings, index) for index in range(count)]
            exits.enter_context(serving(settings))
            deadline = time.monotonic() + _READY_TIMEOUT_S
            while Store(redis).silent_actors(len(actors)):
                if time.monotonic() > deadline:
                    raise ServiceError(f"the ingest actors did not start: see {settings.data_dir / 'logs'}")
                time.sleep(0.05)
        yield


@contextmanager
def _your_ray(address: str) -> Iterator[None]:
    import ray

    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if port.isdigit():  # Ray itself would go on trying for minutes.
            socket.create_connection((host, int(port)), timeout=5).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise ServiceError(f"Ray at {address} cannot be used: {str(error).splitlines()[0]}") from error
    try:
        yield
    finally:
        ray.shutdown()
