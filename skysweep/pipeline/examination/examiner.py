"""Takes incidents from the queues that merging fills, and writes what a closer look shows into their runs."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError, MissingError
from skysweep.core.types import Image
from skysweep.footage.video.files import decode_picture
from skysweep.pipeline.examination.change import change
from skysweep.search.incidents.examination import GLIMPSES, WANTED, wait_score
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.run import Posture, Run, SecondOpinion
from skysweep.search.store import keys
from skysweep.search.store.operation import is_closed
from skysweep.search.store.store import Store, queue_examined, read_incident
from skysweep.search.store.transaction import Transaction, transact
from skysweep.vision.opinion import Opinion
from skysweep.vision.postures import PostureClassifier, posture_crop
from skysweep.vision.runtime import Processor
from skysweep.vision.types import PICTURE_CONTEXT, POSTURES, SMALLEST_POSED_PX

_Finding = Callable[[Run], None]
_RAISED_ARM = 0.5


class Examiner:
    """Any number may share a store. One thread at a time may call each."""

    def __init__(
        self,
        store: Store,
        alert_confidence: float,
        opinion: Opinion | None,
        postures: bool = True,
        model_dir: Path | None = None,
        engine: Processor = Processor(1),  # noqa: B008
    ) -> None:
        self._store, self._alert_confidence = store, alert_confidence
        self._opinion, self._model_dir, self._engine = opinion, model_dir, engine
        self.queues = [keys.DUE_OPINIONS] * bool(opinion) + [keys.DUE_POSTURES] * postures

    def step(self, queue: str) -> bool:
        """Examine the first incident in one of `queues`, and say whether there was one."""
        if not (first := self._store.redis.zrange(queue, -1, -1)) or is_closed(self._store.redis):
            return False
        number, look_at = int(first[0]), self._judge if queue == keys.DUE_OPINIONS else self._pose
        # The models run outside the transaction, or a drone hovering there would never let it finish.
        findings = {
            run.key: look_at(run) for each in self._store.incidents([number]) for run in WANTED[queue](each)
        }
        return transact(
            self._store.redis, lambda transaction: self._record(transaction, queue, number, findings)
        )

    def finish(self) -> None:
        """Examine all that waits, when no more is to come. Postures are first, as their pictures expire."""
        for queue in reversed(self.queues):
            while self.step(queue):
                pass
        redis = self._store.redis
        redis.delete(*WANTED, *redis.scan_iter(keys.GLIMPSE_PREFIX + "*", 10_000))

    def _record(
        self, transaction: Transaction, queue: str, number: int, findings: dict[str, _Finding]
    ) -> bool:
        if transaction.read(("HGET", keys.OPERATION, "state"))[0] == b"closed":
            return False
        transaction.pipe.zrem(queue, number)
        try:
            incident: Incident = read_incident(transaction, number)
        except MissingError:
            return True
        if examined := [run for run in incident.runs if run.key in findings]:
            for run in examined:
                findings[run.key](run)
            incident.weigh(self._alert_confidence)
            queue_examined(transaction.pipe, incident)
        if runs := WANTED[queue](incident):  # It was seen again meanwhile.
            transaction.pipe.zadd(queue, {str(incident.id): wait_score(incident, queue, runs)})
        return True

    def _judge(self, run: Run) -> _Finding:
        """Before it doubts someone it tries their other pictures, and the kindest verdict stands."""
        assert self._opinion
        best, shifts = self._store.redis.hget(keys.PICTURES, run.key), []
        for picture in _decoded([*dict.fromkeys([best, *self._glimpses(run)])]):
            shifts.append(self._opinion(picture))
            if shifts[-1] > 0:
                break
        opinion = SecondOpinion(run.best.score, round(max(shifts), 3) if shifts else None, run.glimpses)
        return lambda current: setattr(current, "opinion", opinion)

    def _glimpses(self, run: Run) -> list[bytes | None]:
        """Oldest first, and None where one has expired."""
        slots = range(max(run.glimpses - GLIMPSES, 0), run.glimpses)
        return list(self._store.redis.mget([keys.glimpse(run.key, slot % GLIMPSES) for slot in slots]))

    def _pose(self, run: Run) -> _Finding:
        pictures = _decoded(self._glimpses(run)) or _decoded([self._store.redis.hget(keys.PICTURES, run.key)])
        pictures = [each for each in pictures if len(each) >= PICTURE_CONTEXT * SMALLEST_POSED_PX]
        posture = Posture(run.glimpses)
        if pictures:
            chances = self._classifier([posture_crop(each, _middle(each)) for each in pictures])
            raised = chances[:, POSTURES.index("waving")].max() >= _RAISED_ARM
            means = tuple(chances.mean(0, np.float64).round(3).tolist())
            posture = Posture(
                run.glimpses, len(pictures), means, round(change(pictures), 3) if raised else 0.0
            )
        return lambda current: setattr(current, "posture", posture)

    @cached_property
    def _classifier(self) -> PostureClassifier:
        return PostureClassifier(self._model_dir, self._engine)


def _middle(picture: Image) -> list[float]:
    return [len(picture) * (1 + side / PICTURE_CONTEXT) / 2 for side in (-1, -1, 1, 1)]


def _decoded(stored: list[bytes | None]) -> list[Image]:
    try:
        return [decode_picture(each, "picture") for each in stored if each]
    except InputError:  # One damaged picture must not hold up the queue.
        return []
