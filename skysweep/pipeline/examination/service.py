"""Chooses the models that examine candidates, and runs them beside `up` within a budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from skysweep.core.background import repeating
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings, available_cores
from skysweep.pipeline.analysis.models import open_opinion
from skysweep.pipeline.examination.examiner import Examiner
from skysweep.search.store.store import Store
from skysweep.vision.runtime import Processor

_IDLE_S = 0.25
_BURST_S = 5.0
"""Work that may be saved up, so that a group of people who come into view together wait for nothing."""


def open_examiner(store: Store, settings: Settings, threads: int = 1) -> Examiner:
    models = settings.models
    return Examiner(
        store,
        settings.search.alert_confidence,
        open_opinion(settings, threads),
        models.actions,
        models.folder,
        Processor(threads, models.precision),
    )


class Budget:
    """Lets work take `share` of the time on average."""

    def __init__(self, share: float, now_s: float) -> None:
        self._share, self._saved_s, self._at_s = share, _BURST_S, now_s

    def rest_s(self, started_s: float, ended_s: float) -> float:
        """How long to wait after work between these times."""
        self._saved_s = min(self._saved_s + (started_s - self._at_s) * self._share, _BURST_S)
        self._saved_s -= (ended_s - started_s) * (1 - self._share)
        self._at_s = ended_s
        return max(-self._saved_s / self._share, 0.0)


@contextmanager
def examining(settings: Settings) -> Iterator[None]:
    """Examine in the background, on one thread, for at most `models.examining_share` of the machine."""
    budget = Budget(min(settings.models.examining_share * available_cores(), 1.0), time.monotonic())

    def step() -> float:
        """A failure leaves the incident in its queue, and its alert as it was."""
        started_s = time.monotonic()
        examiner.queues.reverse()  # So that a queue whose model fails cannot starve the other.
        found_work = [examiner.step(queue) for queue in examiner.queues]
        return max(budget.rest_s(started_s, time.monotonic()), 0.0 if any(found_work) else _IDLE_S)

    with connect(settings) as redis:
        examiner = open_examiner(Store(redis), settings)
        with repeating("Examining candidates", step):
            yield
