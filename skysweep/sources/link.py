"""A connection to an aircraft, which is opened again whenever it drops until it is told to stop."""

import logging
import threading
from collections.abc import Callable

from skysweep.core.errors import InputError, SkysweepError

_RETRY_S = 0.5
_BACKOFF_S = 5.0
"""The wait after a source refuses us is longer, since a camera may lock out repeated wrong passwords."""

logger = logging.getLogger(__name__)

Receiver = Callable[["Link"], None]
"""Connects, and receives until `link.stopping` is set. It raises when the link drops."""


class Link:
    def __init__(self, title: str, receive: Receiver) -> None:
        self.title, self._receive = title, receive
        self.stopping = threading.Event()
        self.tried = threading.Event()
        """Set once the first attempt has connected or failed."""
        self.ever_connected = False
        self.problem: str | None = "nothing has come yet"
        """What is wrong with the link, or None while data flows."""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    def report(self, problem: str | None) -> None:
        """Say how an open connection is doing."""
        if problem is None and self.problem is not None:
            logger.info("%s: receiving", self.title)
        elif problem is not None and self.problem is None:
            logger.warning("%s: %s", self.title, problem)
        self.problem, self.ever_connected = problem, True
        self.tried.set()

    def fail(self, problem: str) -> None:
        """Say why there is no connection."""
        if self.problem is None:
            logger.warning("%s: %s; trying again", self.title, problem)
        self.problem = problem
        self.tried.set()

    def close(self) -> None:
        """Stop, and wait for what has been received to be passed on."""
        self.stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._receive(self)
            except InputError as error:
                self.fail(str(error))
                self.stopping.wait(_BACKOFF_S)
            except SkysweepError as error:
                self.fail(str(error))
            except OSError as error:
                self.fail(error.strerror or "no answer")
            except Exception as error:  # Whatever one drone sends, its link and the others must go on.
                logger.exception("%s: what came could not be handled", self.title)
                self.fail(f"what came could not be handled ({type(error).__name__})")
            self.stopping.wait(_RETRY_S)
