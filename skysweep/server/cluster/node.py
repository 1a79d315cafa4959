"""Keeps this machine in a Ray cluster, as its head or as a worker."""

import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from pydantic import BaseModel

from skysweep.core.background import repeating
from skysweep.core.errors import ServiceError
from skysweep.core.files import write_private
from skysweep.core.membership import head_address_file, read_token
from skysweep.core.process import Server, claim_lock, claim_port, is_listening, write_private_json
from skysweep.core.settings.ray import RaySettings

PLAN, READY, RETIRED = "plan.json", "ready", "retired"
"""Files in a node's folder: its plan, and the signs that its Ray has started or has ended on purpose."""

_STOP_TIMEOUT_S = 30
_CHECK_EVERY_S = 0.5

logger = logging.getLogger(__name__)


class NodePlan(BaseModel, frozen=True):
    host: str
    cpus: int
    head: str | None = None
    """The head's `IP:port`, unless this is it."""
    port: int = 0
    triton: bool = False
    autoscaling_config: Path | None = None
    ray: RaySettings = RaySettings()


def run_node(plan: NodePlan, folder: Path, on_ready: Callable[[], None]) -> None:
    """Returns once Ray has ended the node on purpose, as its autoscaler and `ray down` do."""
    ended = threading.Event()

    def before_start() -> None:
        (folder / READY).unlink(missing_ok=True)
        if plan.head is not None:
            wait_for_head(plan.head, ended)

    def keep_running() -> float:
        if server.running:
            return _CHECK_EVERY_S
        if (folder / RETIRED).exists():
            ended.set()
            return 0
        return server.revive(server.last_error())

    with ExitStack() as exits:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        exits.enter_context(claim_lock(folder / "lock", f"a node is already running in {folder}"))
        write_private(folder / "pid", str(os.getpid()))
        read_token(plan.ray, create=plan.head is None)
        claim_port(plan.port, plan.host, "--port")
        if plan.head is None:
            write_private(head_address_file(plan.ray), f"{plan.host}:{plan.port}")
        write_private_json(folder / PLAN, plan.model_dump())
        scratch = exits.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True))
        command = [sys.executable, "-P", "-m", "skysweep.actors.node", str(folder), scratch]
        server = Server("Ray", command, folder / "ray.log", (folder / READY).exists, folder)
        server.before_start = before_start
        exits.callback((folder / READY).unlink, missing_ok=True)
        exits.callback(server.stop)
        (folder / RETIRED).unlink(missing_ok=True)
        server.start()
        server.wait_until_ready()
        on_ready()
        with repeating("Keeping the node running", keep_running, ended):
            ended.wait()


def stop_node(folder: Path) -> bool:
    """End the node that runs in `folder`, if one does."""
    if not (folder / "pid").exists():
        return False
    lock = FileLock(folder / "lock")
    with suppress(Timeout), lock.acquire(blocking=False):
        return False  # No node holds the lock, and the process id that one left may have been reused.
    with suppress(psutil.NoSuchProcess):
        psutil.Process(int((folder / "pid").read_text())).terminate()
    try:
        with lock.acquire(_STOP_TIMEOUT_S):
            return True
    except Timeout:
        raise ServiceError(f"the node in {folder} does not stop") from None


def wait_for_head(address: str, stop: threading.Event | None = None) -> None:
    stop = stop or threading.Event()
    host, _, port = address.rpartition(":")
    if not is_listening(host, int(port)):
        logger.warning("Waiting for the head at %s", address)
        while not stop.wait(_CHECK_EVERY_S) and not is_listening(host, int(port)):
            pass
