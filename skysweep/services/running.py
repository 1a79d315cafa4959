"""How `stream` finds the packet log of the `up` that runs in a data folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import SecretStr

from skysweep.errors import ServiceError
from skysweep.services.process import write_private
from skysweep.services.redis_client import url_of
from skysweep.settings import LogSettings, Settings

_RUNNING = "running.json"


def find_operation(settings: Settings) -> Settings:
    """`settings` with the addresses of the packet log: the user's own, or those of a running `up`."""
    if settings.log.backend == "kafka" and settings.log.kafka_address is not None:
        return settings
    path = settings.data_dir / _RUNNING
    if not path.is_file():
        raise ServiceError(
            f"Skysweep is not running in {settings.data_dir}: start `skysweep up`, or give its --data-dir"
        )
    running = json.loads(path.read_bytes())
    update = {"log": LogSettings(**running["log"]), "redis_url": SecretStr(running["redis_url"])}
    return settings.model_copy(update=update)


@contextmanager
def advertise(settings: Settings) -> Iterator[None]:
    """Leave the addresses in the data folder while the operation runs."""
    path = settings.data_dir / _RUNNING
    write_private(path, json.dumps({"log": settings.log.model_dump(), "redis_url": url_of(settings)}))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
