"""How other commands find the packet log and the API of the `up` that runs in a data folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from skysweep.core.errors import ServiceError
from skysweep.core.process import claim_lock, write_private_json
from skysweep.core.redis_client import url_of
from skysweep.core.settings import Settings
from skysweep.core.settings.log import LogSettings

_RUNNING = "running.json"


def find_operation(settings: Settings) -> Settings:
    """`settings` with the addresses of the packet log: the user's own, or those of a running `up`."""
    if settings.log.backend == "kafka" and settings.log.kafka_address is not None:
        return settings
    running = _read(settings)
    update = {"log": LogSettings(**running["log"]), "redis_url": SecretStr(running["redis_url"])}
    return settings.model_copy(update=update)


def find_api(settings: Settings) -> tuple[int, str]:
    """The port and the token of the running `up`."""
    running = _read(settings)
    return running["port"], running["token"]


def find_files_in_use(settings: Settings) -> dict[str, list[str]]:
    """The `maps` and `terrain` files that the running `up` was started with."""
    files: dict[str, list[str]] = _read(settings)["files"]
    return files


def _read(settings: Settings) -> Any:
    try:
        return json.loads((settings.data_dir / _RUNNING).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise ServiceError(
            f"Skysweep is not running in {settings.data_dir}: start `skysweep up`, or give its --data-dir"
        ) from None


@contextmanager
def advertise(settings: Settings) -> Iterator[None]:
    """Leave the addresses in the data folder while the operation runs."""
    path = settings.data_dir / _RUNNING
    api = {"port": settings.port, "token": settings.token}
    files = {"maps": settings.maps.files, "terrain": [file.absolute() for file in settings.terrain.files]}
    content = {"files": files, "log": settings.log.model_dump(), "redis_url": url_of(settings), **api}
    write_private_json(path, content)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Hold the data folder, so that no second server starts in it."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with claim_lock(folder / "lock", f"Skysweep is already running in {folder}"):
        yield
