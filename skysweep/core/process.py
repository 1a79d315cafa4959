"""A server that runs as our child, and never outlives us."""

import errno
import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from pydantic import SecretStr

from skysweep.core.disk import full_disk_problem
from skysweep.core.errors import ServiceError
from skysweep.core.files import write_private

LOOPBACK = "127.0.0.1"

_START_TIMEOUT_S = 180
_STOP_TIMEOUT_S = 15
_MAX_LOG_BYTES = 10 * 2**20
_WATCHDOG = Path(__file__).with_name("watchdog.py")
_WATCH_EVERY_S = 0.5

logger = logging.getLogger(__name__)


def claim_port(
    port: int = 0, host: str = LOOPBACK, chosen_by: str = "--port", kind: int = socket.SOCK_STREAM
) -> int:
    """`port`, or with 0 any free one; raises `ServiceError` if it is taken."""
    with socket.socket(type=kind) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRNOTAVAIL:
                raise ServiceError(
                    f"this machine has no address {host}: change the setting sources.address"
                ) from error
            raise ServiceError(
                f"port {port} cannot be used ({error.strerror}): choose another with {chosen_by}"
            ) from error
        return int(probe.getsockname()[1])


def claim_lock(path: Path, refusal: str) -> AbstractContextManager[object]:
    """Take a lock file, or raise `ServiceError` with `refusal` if another process holds it."""
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise ServiceError(refusal) from None


def write_private_json(path: Path, content: object) -> None:
    """Hand settings to another process. Secrets are written out, and paths are made absolute."""
    write_private(path, json.dumps(content, default=_as_text))


def _as_text(value: object) -> str:
    if isinstance(value, Path):
        return str(value.expanduser().absolute())
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def is_listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(2)
        return probe.connect_ex((host, port)) == 0


def error_line(output: str) -> str:
    """The first line of a program's output that names an error, or else its last."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    # An exception's own line is preferred, since a traceback quotes code that may hold the word "error".
    patterns = [r"^\S*(Error|Exception): ", r"(?i)error\b|exception\b"]
    line = next((line for each in patterns for line in lines if re.search(each, line)), lines[-1])
    return re.sub(r"^skysweep\.core\.errors\.\w+: ", "", line)[:200]


@dataclass
class Server:
    name: str
    command: Sequence[str | Path]
    log: Path
    is_ready: Callable[[], bool]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    options: Callable[[], Sequence[str]] = tuple
    """The end of the command, worked out at each start."""
    before_start: Callable[[], None] = lambda: None
    _process: subprocess.Popen[bytes] | None = None
    _log_start: int = 0

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Start it in a session of its own, so that Ctrl-C reaches only us and we stop things in order."""
        self.stop()  # This closes the pipe of an earlier process that died.
        self.before_start()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        if self.log.exists() and self.log.stat().st_size > _MAX_LOG_BYTES:
            self.log.replace(self.log.with_name(f"{self.log.name}.1"))
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-IS", _WATCHDOG, *self.command, *self.options()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, **self.environment},
                start_new_session=True,
            )

    def revive(self, cause: str | None = None) -> float:
        """Start it again if it has died. As a step for `repeating`, it returns when to look next."""
        if not self.running:
            cause = full_disk_problem(self.folder) or cause or f"see {self.log}"
            logger.warning("%s stopped, and is being started again: %s", self.name, cause)
            self.start()
        return _WATCH_EVERY_S

    def last_error(self) -> str:
        """The line that best explains a failure, from what it has logged since its last start."""
        with self.log.open(errors="replace") as log:
            log.seek(self._log_start)
            return error_line(log.read())

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not self.is_ready():
            if not self.running or time.monotonic() > deadline:
                raise ServiceError(f"{self.name} did not start ({self.last_error()}): see {self.log}")
            time.sleep(0.03)

    def send_signal(self, number: int) -> None:
        """Signal the server itself, which is a child of the watchdog that we started."""
        if self._process is not None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children():
                    child.send_signal(number)

    def stop(self) -> None:
        if self._process is None or self._process.stdin is None:
            return
        self._process.stdin.close()
        try:
            self._process.wait(_STOP_TIMEOUT_S + 5)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
