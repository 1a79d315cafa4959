"""Raises an alarm for each error that any of the server's processes logs, since few have a terminal."""

import logging
import threading
from contextlib import suppress

from skysweep.core.logs import Redactor
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.settings import Settings
from skysweep.search.store.alarms import AlarmStore

_LOGGERS = "skysweep", "asyncio", "uvicorn.error"

logger = logging.getLogger(__name__)


def alarm_on_errors(settings: Settings) -> None:
    """Install the handler for this whole process. A thread that dies also counts as an error."""
    handler = _AlarmHandler(settings)
    for each in map(logging.getLogger, _LOGGERS):
        others = [kept for kept in each.handlers if not isinstance(kept, _AlarmHandler)]
        # With any handler, a logger no longer falls back to printing.
        printer = [] if others or each.hasHandlers() else [logging.StreamHandler()]
        each.handlers = [*others, *printer, handler]
    threading.excepthook = _log_dead_thread


def _log_dead_thread(failure: threading.ExceptHookArgs) -> None:
    name = failure.thread.name if failure.thread else "a thread"
    logger.error("%s ended", name, exc_info=failure.exc_value)


class _AlarmHandler(logging.Handler):
    def __init__(self, settings: Settings) -> None:
        super().__init__(logging.ERROR)
        self._alarms = AlarmStore(connect(settings))
        self._redact = Redactor(settings)

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        message = self._redact(record.getMessage().partition("\n")[0] + cause)[:400]
        # With no Redis, the log still has the error, and the map says that the server is away.
        with suppress(StoreError):
            self._alarms.add_error(message)
