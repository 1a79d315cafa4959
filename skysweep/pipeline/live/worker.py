"""Keeps an `Consumer` going while services fail and return, and while operations open and close."""

import logging
import threading
import time
from contextlib import closing, suppress

from redis import RedisError

from skysweep.core.background import repeating
from skysweep.core.errors import SkysweepError
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings, available_cores
from skysweep.footage.transport.backends import open_log
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.consumer import Consumer
from skysweep.pipeline.live.leases import LEASE_S, Leases
from skysweep.search.store import keys
from skysweep.search.store.operation import Operation, current_operation
from skysweep.search.store.store import Store

_BEAT_S = 1.0
_ASK_EVERY_S = 0.25
_STUCK_S, _STUCK_COMPUTING_S = 20.0, 300.0
"""An actor that has been on one step for this long stops beating, and others take its drones."""

_COMPUTING_SHARE = 0.03

_RETRY_S = 0.5, 4.0
_RECOVERED_S = 10.0

logger = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, settings: Settings, index: int, stop: threading.Event, tools: Models | None = None
    ) -> None:
        self._settings, self._stop, self._tools = settings, stop, tools
        self._store = Store(connect(settings))
        self._leases = Leases(self._store.redis, index)
        self._leases.actor.working = False
        self._stepped_at = self._failed_at = time.monotonic()
        self._seen: str | None = None
        self._beating, self._used_s = threading.Lock(), time.process_time()

    def run(self) -> None:
        """Work until `stop` is set, and then hand the work on."""
        with repeating("An ingest actor's heartbeat", self._beat_unless_stuck):
            self._work_through_failures()
        with suppress(RedisError):
            self._leases.leave()
            self._store.redis.delete(keys.heartbeat(self._leases.actor.index))

    def _work_through_failures(self) -> None:
        actor, retry_s = self._leases.actor, _RETRY_S[0]
        while not self._stop.is_set():
            try:
                self._work()
            except Exception as error:  # Giving up would leave drones unwatched.
                is_known = isinstance(error, SkysweepError | RedisError)
                logger.warning("starts again from its last offsets: %s", error, exc_info=not is_known)
                retry_s = min(2 * retry_s, _RETRY_S[1]) if actor.problem else _RETRY_S[0]
                actor.working, actor.problem, self._seen = False, str(error) or repr(error), None
                self._stepped_at = time.monotonic()
                self._beat()  # Others may still reach what this one cannot.
                self._stop.wait(retry_s)
                self._failed_at = time.monotonic()

    def _work(self) -> None:
        """Until the operation changes. Nothing in memory outlives this."""
        settings = self._settings
        threads = 1 if settings.ray.address else max(available_cores() // settings.ray.ingest_actors, 1)
        self._tools = self._tools or Models(settings, threads)
        operation = current_operation(self._store.redis)
        self._stepped_at = time.monotonic()
        with closing(Consumer(open_log(settings), self._store, self._tools, self._leases)) as ingest:
            self._seen = _name(operation)
            self._beat()
            while (now := current_operation(self._store.redis)).id == operation.id:
                if now.state != operation.state or self._stop.is_set():
                    ingest.finish(everything=now.state == "closed")
                    return
                self._stepped_at = time.monotonic()
                if self._stepped_at - self._failed_at > _RECOVERED_S:
                    self._leases.actor.problem = None
                if now.state == "closed":
                    ingest.wait()
                    self._stop.wait(2 * _ASK_EVERY_S)
                while now.state == "open" and time.monotonic() - self._stepped_at < _ASK_EVERY_S:
                    ingest.step(_ASK_EVERY_S)

    def _beat_unless_stuck(self) -> float:
        before_s, self._used_s = self._used_s, time.process_time()
        # A huge photo on a slow machine would take the next actor just as long.
        limit_s = _STUCK_COMPUTING_S if self._used_s - before_s > _COMPUTING_SHARE * _BEAT_S else _STUCK_S
        if time.monotonic() - self._stepped_at < limit_s:
            self._beat()
        return _BEAT_S

    def _beat(self) -> None:
        with self._beating, suppress(RedisError):
            self._leases.beat()
            heartbeat = keys.heartbeat(self._leases.actor.index)
            if self._seen:
                self._store.redis.set(heartbeat, self._seen, ex=round(LEASE_S))
            else:
                self._store.redis.delete(heartbeat)


def _name(operation: Operation) -> str:
    return f"{operation.id}:{operation.state}"
