"""What a load test flies against: an operation of its own, or one that is deployed."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from skysweep.core.process import LOOPBACK
from skysweep.core.running import find_api, find_operation
from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.log import LogWriter
from skysweep.lab.loadtest.observer import require_no_search
from skysweep.server.startup.up import run_operation

_TIMEOUT_S = 30


@dataclass(frozen=True)
class Target:
    name: str
    http: httpx.Client
    open_writer: Callable[[], LogWriter]
    folder: Path | None = None
    """The data folder of a scratch operation. Only then are the processes ours to measure."""


@contextmanager
def scratch_target(settings: Settings, parent: Path) -> Iterator[Target]:
    """Start an operation for the test, in a folder under `parent` that is deleted afterwards."""
    parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="skysweep-loadtest-", dir=parent) as name:
        scratch = settings.in_scratch_folder(Path(name))
        with run_operation(scratch) as stack, _client(scratch) as http:
            title = f"a scratch operation, {settings.profile} profile"
            yield Target(title, http, open_log(stack.settings).writer, Path(name))


@contextmanager
def deployed_target(settings: Settings) -> Iterator[Target]:
    """The `up` that runs in the data folder. A real search is refused."""
    # The log must be that of the operation which is checked, whatever other brokers the settings name.
    unaddressed = settings.model_copy(update={"log": settings.log.model_copy(update={"kafka_address": None})})
    with _client(settings) as http:
        require_no_search(http)
        yield Target("a deployed operation", http, open_log(find_operation(unaddressed)).writer)


def _client(settings: Settings) -> httpx.Client:
    port, token = find_api(settings)
    headers = {"Authorization": f"Bearer {token}"}
    url = f"http://{LOOPBACK}:{port}"
    return httpx.Client(base_url=url, headers=headers, timeout=_TIMEOUT_S, trust_env=False)
