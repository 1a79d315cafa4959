"""Starts the process that receives registered drones, once there is one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from skysweep.core.background import repeating
from skysweep.core.process import Server, write_private_json
from skysweep.core.redis_client import connect, redis_errors
from skysweep.core.settings import Settings
from skysweep.search.store.store import Store
from skysweep.sources.registry import Registry

_CHECK_EVERY_S = 0.5
_NEEDED = {"data_dir", "cache_dir", "redis_url", "log", "sources"}


@contextmanager
def supervised_sources(settings: Settings) -> Iterator[None]:
    """The process starts only once a drone is registered, so that other operations do not pay for it."""
    folder, log = settings.data_dir, settings.data_dir / "logs/sources.log"
    config = folder / "sources.json"
    command = [sys.executable, "-P", "-m", "skysweep.sources.service", str(config)]
    server, has_started = Server("The source service", command, log, lambda: True, folder), False

    def keep_running() -> float:
        nonlocal has_started
        if has_started:
            server.revive()
        elif has_started := bool(store.sources.all()):
            server.start()
        return _CHECK_EVERY_S * (4 if has_started else 1)

    with connect(settings) as redis:
        with redis_errors(redis):
            registry = Registry(store := Store(redis))
            registry.sources()  # This refuses a newer format here, where the error is one clear line.
            registry.report({})
        write_private_json(config, settings.model_dump(include=_NEEDED))
        try:
            with repeating("Keeping the source service running", keep_running):
                yield
        finally:
            server.stop()
            config.unlink(missing_ok=True)
