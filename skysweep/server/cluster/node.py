"""Keeps this machine in a Ray cluster, as its head or as a worker."""

import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from pydantic import BaseModel

from skysweep.core.errors import ServiceError
from skysweep.core.files import write_private
from skysweep.core.membership import head_note, read_token
from skysweep.core.process import Server, claim_port, is_listening, plain
from skysweep.core.settings.ray import RaySettings

PLAN, READY, RETIRED = "plan.json", "ready", "retired"
"""Files in a node's folder, by which it and its Ray speak."""

_STOP_TIMEOUT_S = 30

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
    with ExitStack() as exits:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            exits.enter_context(FileLock(folder / "lock").acquire(blocking=False))
        except Timeout:
            raise ServiceError(f"a node is already running in {folder}") from None
        write_private(folder / "pid", str(os.getpid()))
        read_token(plan.ray, create=plan.head is None)
        claim_port(plan.port, plan.host, "--port")
        if plan.head is None:
            write_private(head_note(plan.ray), f"{plan.host}:{plan.port}")
        write_private(folder / PLAN, json.dumps(plan.model_dump(), default=plain))
        scratch = exits.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True))
        command = [sys.executable, "-P", "-m", "skysweep.actors.node", str(folder), scratch]
        server = Server("Ray", command, folder / "ray.log", (folder / READY).exists, folder)
        exits.callback((folder / READY).unlink, missing_ok=True)
        exits.callback(server.stop)
        (folder / RETIRED).unlink(missing_ok=True)
        _start(plan, server)
        server.wait_until_ready()
        on_ready()
        while server.running or not (folder / RETIRED).exists():
            if not server.running:
                logger.warning("Ray stopped (%s), and is being started again", server.last_words())
                _start(plan, server)
            time.sleep(0.5)


def stop_node(folder: Path) -> bool:
    """End the node that runs in `folder`, if one does."""
    if not (folder / "pid").exists():
        return False
    lock = FileLock(folder / "lock")
    with suppress(Timeout), lock.acquire(blocking=False):
        return False  # So the id that it left may be another process's by now.
    with suppress(psutil.NoSuchProcess):
        psutil.Process(int((folder / "pid").read_text())).terminate()
    try:
        with lock.acquire(_STOP_TIMEOUT_S):
            return True
    except Timeout:
        raise ServiceError(f"the node in {folder} does not stop") from None


def _start(plan: NodePlan, server: Server) -> None:
    (server.folder / READY).unlink(missing_ok=True)
    if plan.head is not None:
        wait_for_head(plan.head)
    server.start()


def wait_for_head(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not is_listening(host, int(port)):
        logger.warning("Waiting for the head at %s", address)
        while not is_listening(host, int(port)):
            time.sleep(0.5)
