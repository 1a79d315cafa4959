"""A Ray of our own: on loopback, behind a token, and contacting nothing."""

import logging
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil

_UNWANTED = [
    # Runs even with the dashboard and usage statistics off, and then asks cloud metadata servers where it is.
    "start_api_server",
    # One machine needs no autoscaler and no log forwarding, and each costs a second and 100 MB.
    "start_monitor",
    "start_log_monitor",
]


@contextmanager
def local_ray() -> Iterator[None]:
    """Start Ray and connect to it. Call this before importing Ray, which reads its environment once."""
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On every system, this keeps Ray's ports on loopback.
        RAY_worker_niceness="0",  # Ray would put live video behind all other work.
    )
    import ray

    # Not in the data folder, since it holds sockets, whose paths must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder,
        ExitStack() as exits,
    ):
        exits.callback(_stop, ray.shutdown)
        for process in _UNWANTED:
            exits.enter_context(patch(f"ray._private.node.Node.{process}"))
        ray.init(
            "local",
            num_cpus=2,  # Nothing here reserves any; it only sets how many workers start ahead.
            object_store_memory=100 * 2**20,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=folder,
        )
        yield


def _stop(shutdown: Callable[[], None]) -> None:
    """Ray leaves behind agents that were still starting, and its node if `ray.init` was interrupted."""
    started = _raylet_family()
    shutdown()
    for process in _raylet_family() + started:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _raylet_family() -> list[psutil.Process]:
    family = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if child.name() == "raylet":
                family += [child, *child.children(recursive=True)]
    return family
