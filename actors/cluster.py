"""Puts the ingest actors and the API on Ray, and again whenever Ray's head has died."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from skysweep.core.background import repeating
from skysweep.core.errors import ServiceError
from skysweep.core.membership import head_address_file
from skysweep.core.process import Server, claim_lock, is_listening, write_private_json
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
        write_private_json(folder / SETTINGS, settings.model_dump())
        # Ray keeps sockets here, and the data folder's path may be too long for one.
        scratch = exits.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True))
        command = [sys.executable, "-P", "-m", "skysweep.actors.driver", str(folder), scratch]
        # Ray lets every actor import from the driver's working folder, so that must not be the user's.
        driver = Server("Ray", command, log, (folder / READY).exists, folder)
        exits.callback(driver.stop)
        driver.start()
        wait_for_services()
        (folder / SERVICES_READY).touch()
        driver.wait_until_ready()
        exits.enter_context(repeating("Keeping Ray running", driver.revive))
        yield


def _claim_cluster(address: str, ray: RaySettings) -> AbstractContextManager[object]:
    """Allow one `up` to a cluster, since a second would replace the first one's API."""
    host, _, port = address.rpartition(":")
    if not is_listening(host, int(port)):
        raise ServiceError(f"Ray at {address} does not answer")
    lock = head_address_file(ray).with_suffix(f".{port}.lock")
    return claim_lock(lock, f"Skysweep is already running on the cluster at {address}")
