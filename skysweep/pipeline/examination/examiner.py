"""Takes incidents from the queues that merging fills, and writes what a closer look shows into their runs."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.footage.video.files import decode_picture
from skysweep.pipeline.examination.change import change
from skysweep.pipeline.examination.queues import queues_for
from skysweep.search.incidents.examination import WANTED, Examination
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.run import Posture, Run, SecondOpinion
from skysweep.search.store.store import Store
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
        self.queues = queues_for(bool(opinion), postures)

    def step(self, queue: Examination) -> bool:
        """Examine the first incident in one of `queues`, and say whether there was one."""
        if (number := self._store.examinations.first(queue)) is None or self._store.operation.is_closed():
            return False
        look_at = self._judge if queue == "opinions" else self._pose
        # The models run outside the transaction, or a drone hovering there would never let it finish.
        findings = {
            run.key: look_at(run) for each in self._store.incidents([number]) for run in WANTED[queue](each)
        }

        def apply(incident: Incident) -> bool:
            if examined := [run for run in incident.runs if run.key in findings]:
                for run in examined:
                    findings[run.key](run)
                incident.weigh(self._alert_confidence)
            return bool(examined)

        return self._store.examinations.record(queue, number, apply)

    def finish(self) -> None:
        """Examine all that waits, when no more is to come. Postures are first, as their pictures expire."""
        for queue in reversed(self.queues):
            while self.step(queue):
                pass
        self._store.examinations.clear()

    def _judge(self, run: Run) -> _Finding:
        """Before it doubts someone it tries their other pictures, and the kindest verdict stands."""
        assert self._opinion
        best, shifts = self._store.media.picture(run), []
        for picture in _decoded([*dict.fromkeys([best, *self._store.media.glimpses(run)])]):
            shifts.append(self._opinion(picture))
            if shifts[-1] > 0:
                break
        opinion = SecondOpinion(run.best.score, round(max(shifts), 3) if shifts else None, run.glimpses)
        return lambda current: setattr(current, "opinion", opinion)

    def _pose(self, run: Run) -> _Finding:
        pictures = _decoded(self._store.media.glimpses(run)) or _decoded([self._store.media.picture(run)])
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
