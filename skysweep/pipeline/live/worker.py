"""Keeps a `Consumer` going while services fail and return, and while operations open and close."""

import logging
import threading
import time
from contextlib import closing, suppress

from skysweep.core.background import repeating
from skysweep.core.errors import SkysweepError
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.settings import Settings, available_cores
from skysweep.footage.transport.backends import open_log
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.consumer import Consumer
from skysweep.pipeline.live.leases import Leases
from skysweep.search.store.store import Store

_BEAT_S = 1.0
_POLL_OPERATION_S = 0.25
_STUCK_S, _STUCK_COMPUTING_S = 20.0, 300.0
"""After so long on one step, idle or computing, an actor stops its heartbeat and loses its drones."""

_COMPUTING_SHARE = 0.03

_RETRY_S = 0.5, 4.0
_RECOVERED_S = 10.0

logger = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, settings: Settings, index: int, stop: threading.Event, models: Models | None = None
    ) -> None:
        self._settings, self._stop, self._models = settings, stop, models
        self._store = Store(connect(settings))
        self._leases = Leases(self._store, index)
        self._leases.actor.working = False
        self._stepped_at = self._failed_at = time.monotonic()
        self._obeying: str | None = None
        self._beating, self._used_s = threading.Lock(), time.process_time()

    def run(self) -> None:
        """Work until `stop` is set, and then hand the work on."""
        with repeating("An ingest actor's heartbeat", self._beat_unless_stuck):
            self._work_through_failures()
        with suppress(StoreError):
            self._leases.leave()
            self._store.leases.acknowledge(self._leases.actor.index, None)

    def _work_through_failures(self) -> None:
        actor, retry_s = self._leases.actor, _RETRY_S[0]
        while not self._stop.is_set():
            try:
                self._work()
            except Exception as error:  # Giving up would leave drones unwatched.
                is_known = isinstance(error, SkysweepError | StoreError)
                logger.warning("starts again from its last offsets: %s", error, exc_info=not is_known)
                retry_s = min(2 * retry_s, _RETRY_S[1]) if actor.problem else _RETRY_S[0]
                actor.working, actor.problem, self._obeying = False, str(error) or repr(error), None
                self._stepped_at = time.monotonic()
                self._beat()  # This frees its partitions for actors that can reach the service.
                self._stop.wait(retry_s)
                self._failed_at = time.monotonic()

    def _work(self) -> None:
        """Run a new consumer until the operation changes."""
        settings = self._settings
        threads = 1 if settings.ray.address else max(available_cores() // settings.ray.ingest_actors, 1)
        self._models = self._models or Models(settings, threads)
        operation = self._store.operation.current()
        self._stepped_at = time.monotonic()
        with closing(Consumer(open_log(settings), self._store, self._models, self._leases)) as consumer:
            self._obeying = operation.stage
            self._beat()
            while (now := self._store.operation.current()).id == operation.id:
                if now.state != operation.state or self._stop.is_set():
                    consumer.finish(everything=now.state == "closed")
                    return
                self._stepped_at = time.monotonic()
                if self._stepped_at - self._failed_at > _RECOVERED_S:
                    self._leases.actor.problem = None
                if now.state == "closed":
                    consumer.stand_by()
                    self._stop.wait(2 * _POLL_OPERATION_S)
                while now.state == "open" and time.monotonic() - self._stepped_at < _POLL_OPERATION_S:
                    consumer.step(_POLL_OPERATION_S)

    def _beat_unless_stuck(self) -> float:
        before_s, self._used_s = self._used_s, time.process_time()
        # A huge photo on a slow machine would take the next actor just as long.
        limit_s = _STUCK_COMPUTING_S if self._used_s - before_s > _COMPUTING_SHARE * _BEAT_S else _STUCK_S
        if time.monotonic() - self._stepped_at < limit_s:
            self._beat()
        return _BEAT_S

    def _beat(self) -> None:
        with self._beating, suppress(StoreError):
            self._leases.beat()
            self._store.leases.acknowledge(self._leases.actor.index, self._obeying)
