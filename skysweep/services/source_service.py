"""Starts the process that receives registered drones, once there is one."""

import json
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from skysweep.services.process import Server, plain, write_private
from skysweep.services.redis_client import connect, redis_errors
from skysweep.settings import Settings
from skysweep.sources.registry import SOURCES, Registry

_CHECK_EVERY_S = 0.5
_NEEDED = {"data_dir", "cache_dir", "redis_url", "log", "sources"}

logger = logging.getLogger(__name__)


@contextmanager
def supervised_sources(settings: Settings) -> Iterator[None]:
    """An operation with no registered drone pays nothing for them."""
    folder, log = settings.data_dir, settings.data_dir / "logs/sources.log"
    config = folder / "sources.json"
    command = [sys.executable, "-P", "-m", "skysweep.sources.service", str(config)]
    server, stopping = Server("The source service", command, log, lambda: True, folder), threading.Event()

    def keep_running() -> None:
        started = False
        while not stopping.wait(_CHECK_EVERY_S * (4 if started else 1)):
            with suppress(RedisError):
                if not server.running and redis.exists(SOURCES):
                    if started:
                        logger.warning("%s stopped, and is being started again: see %s", server.name, log)
                    server.start()
                    started = True

    with connect(settings) as redis:
        with redis_errors(redis):
            registry = Registry(redis)
            registry.sources()  # Refuses a later format now, in one clear line.
            registry.report({})
        write_private(config, json.dumps(settings.model_dump(include=_NEEDED), default=plain))
        keeper = threading.Thread(target=keep_running, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            stopping.set()
            keeper.join()
            server.stop()
            config.unlink(missing_ok=True)
