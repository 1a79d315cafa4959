"""Raises an alarm for each error that any of the server's processes logs, since few have a terminal."""

import logging
import threading
from contextlib import suppress
from typing import Any

from redis import RedisError

from skysweep.core.logs import Redactor
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings

RAISED_S = 600
_ERRORS = "skysweep:server:errors"
_MOST_ERRORS = 20
_LOGGERS = "skysweep", "asyncio", "uvicorn.error"

logger = logging.getLogger(__name__)


def alarm_on_errors(settings: Settings) -> None:
    """From now on, for this whole process. A thread that dies counts as an error."""
    handler = _AlarmHandler(settings)
    for each in map(logging.getLogger, _LOGGERS):
        others = [kept for kept in each.handlers if not isinstance(kept, _AlarmHandler)]
        # With any handler, a logger no longer falls back to printing.
        printer = [] if others or each.hasHandlers() else [logging.StreamHandler()]
        each.handlers = [*others, *printer, handler]
    threading.excepthook = _log_dead_thread


def recent_errors(redis: Any) -> list[str]:
    """The messages of the last ten minutes, oldest first."""
    return [each.decode() for each in redis.zrangebyscore(_ERRORS, redis.time()[0] - RAISED_S, "+inf")]


def _log_dead_thread(failure: threading.ExceptHookArgs) -> None:
    name = failure.thread.name if failure.thread else "a thread"
    logger.error("%s ended", name, exc_info=failure.exc_value)


class _AlarmHandler(logging.Handler):
    def __init__(self, settings: Settings) -> None:
        super().__init__(logging.ERROR)
        self._redis: Any = connect(settings)
        self._redact = Redactor(settings)

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        message = self._redact(record.getMessage().partition("\n")[0] + cause)[:400]
        # With no Redis, the log still has the error, and the map says that the server is away.
        with suppress(RedisError), self._redis.pipeline() as pipe:
            pipe.zadd(_ERRORS, {message.encode(errors="replace"): self._redis.time()[0]})
            pipe.zremrangebyrank(_ERRORS, 0, -_MOST_ERRORS - 1).execute()
