"""Makes pictures and clips for viewers, at a pace that leaves the processor to the search."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor

from cachetools import TTLCache

from skysweep.core.errors import ServiceError

MAX_WAITING = 16
_CACHED_S = 600


class ThrottledWorker:
    """Does one job at a time, once for all who ask for it, and remembers the result."""

    def __init__(self, core_share: float, cache_mb: int) -> None:
        self._rest_per_work = 1 / core_share - 1
        self._done: TTLCache[Hashable, bytes] = TTLCache(cache_mb * 2**20, _CACHED_S, getsizeof=len)
        self._waiting: dict[Hashable, Future[bytes]] = {}
        self._worker = ThreadPoolExecutor(1, "media")
        self._lock = threading.Lock()
        self._rested_at = 0.0

    async def get(self, key: Hashable, make: Callable[[], bytes]) -> bytes:
        """Waits without holding one of the API's threads. Raises `ServiceError` when the queue is full."""
        with self._lock:
            if (done := self._done.get(key)) is not None:
                return done
            if key not in self._waiting:
                if len(self._waiting) >= MAX_WAITING:
                    raise ServiceError(f"{MAX_WAITING} pictures or clips are already waiting: try again soon")
                self._waiting[key] = self._worker.submit(self._work, key, make)
            future = self._waiting[key]
        return await asyncio.shield(asyncio.wrap_future(future))  # The shield keeps it for other callers.

    def _work(self, key: Hashable, make: Callable[[], bytes]) -> bytes:
        time.sleep(max(self._rested_at - time.monotonic(), 0))
        started_s, made = time.thread_time(), None
        try:
            return (made := make())
        finally:
            self._rested_at = time.monotonic() + (time.thread_time() - started_s) * self._rest_per_work
            with self._lock:
                del self._waiting[key]
                if made is not None and len(made) <= self._done.maxsize:
                    self._done[key] = made
