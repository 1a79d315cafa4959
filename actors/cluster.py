"""Puts the ingest actors and the API on Ray, and again whenever Ray's head has died."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from filelock import FileLock, Timeout

from skysweep.core.background import repeating
from skysweep.core.errors import ServiceError
from skysweep.core.files import write_private
from skysweep.core.membership import head_note
from skysweep.core.process import Server, is_listening, plain
from skysweep.core.settings import Settings
from skysweep.core.settings.ray import RaySettings

from .driver import READY, SERVICES_READY, SETTINGS


@contextmanager
def run(settings: Settings, wait_for_services: Callable[[], None]) -> Iterator[None]:
    """Ray starts alongside the other services; what runs on it waits for `wait_for_services`."""
    folder, log = settings.data_dir / "ray", settings.data_dir / "logs/ray.log"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    with ExitStack() as exits:
        exits.callback(shutil.rmtree, folder)
        if settings.ray.address is not None:
            exits.enter_context(_claim_cluster(settings.ray.address, settings.ray))
        write_private(folder / SETTINGS, json.dumps(settings.model_dump(), default=plain))
        # Not in the data folder, since it holds sockets, whose paths must be short.
        scratch = exits.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True))
        command = [sys.executable, "-P", "-m", "skysweep.actors.driver", str(folder), scratch]
        # Not in the user's folder, since Ray lets every actor import from the driver's.
        driver = Server("Ray", command, log, (folder / READY).exists, folder)
        exits.callback(driver.stop)
        driver.start()
        wait_for_services()
        (folder / SERVICES_READY).touch()
        driver.wait_until_ready()
        exits.enter_context(repeating("Keeping Ray running", driver.revive))
        yield


def _claim_cluster(address: str, ray: RaySettings) -> AbstractContextManager[object]:
    """A second `up` would take the map from the first."""
    host, _, port = address.rpartition(":")
    if not is_listening(host, int(port)):
        raise ServiceError(f"Ray at {address} does not answer")
    try:
        return FileLock(head_note(ray).with_suffix(f".{port}.lock")).acquire(blocking=False)
    except Timeout:
        raise ServiceError(f"Skysweep is already running on the cluster at {address}") from None
