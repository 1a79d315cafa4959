"""The one loop that keeps background work going, and logs its failures."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from skysweep.core.errors import SkysweepError
from skysweep.core.redis_client import StoreError

_RETRY_S = 2.0
_REMIND_S = 300.0
"""A failure that lasts is logged this often, which keeps its alarm raised without filling the terminal."""
_STOP_TIMEOUT_S = 5.0

logger = logging.getLogger(__name__)


@contextmanager
def repeating(job: str, step: Callable[[], float], stop: threading.Event | None = None) -> Iterator[None]:
    """Call `step` on a thread, and again after the seconds that it returns, or soon after it raises.

    Args:
        job: What the step does, such as "Keeping footage". It begins the message of a failure.
        stop: Set on leaving. Give one if the step is long and should end early.
    """
    stopping = stop or threading.Event()

    def loop() -> None:
        rest_s, last_failure, logged_at = 0.0, "", -math.inf
        while not stopping.wait(rest_s):
            try:
                rest_s = step()
            except Exception as error:
                rest_s = _RETRY_S
                if repr(error) != last_failure or time.monotonic() - logged_at > _REMIND_S:
                    last_failure, logged_at = repr(error), time.monotonic()
                    _log_failure(job, error)

    thread = threading.Thread(target=loop, name=job, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_STOP_TIMEOUT_S)


def _log_failure(job: str, error: Exception) -> None:
    if isinstance(error, StoreError):  # Every job fails at once then, and Redis's supervisor reports it.
        logger.debug("%s waits for Redis: %s", job, error)
    elif isinstance(error, SkysweepError | OSError):
        logger.error("%s failed: %s", job, error)
    else:
        logger.error("%s failed", job, exc_info=error)
