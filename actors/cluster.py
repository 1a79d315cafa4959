"""Puts the ingest actors and the API on Ray."""

import logging
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from skysweep.errors import ServiceError
from skysweep.incidents import keys
from skysweep.incidents.store import Store
from skysweep.services.process import LOOPBACK
from skysweep.services.redis_client import connect
from skysweep.settings import Settings

_READY_TIMEOUT_S = 120


@contextmanager
def run(settings: Settings, wait_for_services: Callable[[], None]) -> Iterator[None]:
    """Ray starts while the other services do; the actors and the API start once `wait_for_services` returns."""
    # Ray reads these as it is imported.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_DEDUP_LOGS="0")
    if settings.ray.address is None:
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
        os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")  # Keeps every port on loopback.
    import ray
    from ray import serve

    from .ingest import IngestActor
    from .serving import deploy

    with ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix="ray-")  # Short, since it holds sockets.
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.callback(ray.shutdown)
        local = {
            "_temp_dir": folder,
            "include_dashboard": False,
            "object_store_memory": 100 * 2**20,
            "num_cpus": 1,
        }
        try:
            ray.init(
                settings.ray.address or "local",
                logging_level=logging.ERROR,
                log_to_driver=False,
                **({} if settings.ray.address else local),
            )
        except ConnectionError as error:
            raise ServiceError(f"Ray at {settings.ray.address} cannot be reached") from error
        wait_for_services()
        store = Store(connect(settings))
        store.redis.delete(*map(keys.heartbeat, range(settings.ray.ingest_actors)))
        actor = ray.remote(max_restarts=-1, num_cpus=0, scheduling_strategy="SPREAD")(IngestActor)
        actors = [actor.remote(settings, index) for index in range(settings.ray.ingest_actors)]
        logging.getLogger("ray.serve").disabled = True
        serve.start(
            http_options={"host": LOOPBACK, "port": settings.port},
            logging_config={"log_level": "WARNING", "enable_access_log": False},
        )
        if settings.ray.address:
            stack.callback(serve.delete, "skysweep")
        deploy(settings)
        ray.get([each.started.remote() for each in actors])
        deadline = time.monotonic() + _READY_TIMEOUT_S
        while store.silent_actors(len(actors)):
            if time.monotonic() > deadline:
                raise ServiceError(f"the ingest actors did not start: see {settings.data_dir / 'logs'}")
            time.sleep(0.05)
        yield
