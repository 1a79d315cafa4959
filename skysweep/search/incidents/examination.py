"""Which runs are due a closer look, and in what order. `skysweep.pipeline.examination` takes the looks."""

from collections.abc import Callable, Sequence
from typing import Literal

from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.run import Run
from skysweep.vision.types import SMALLEST_JUDGED_PX

Examination = Literal["opinions", "postures"]
"""Each kind has a queue of its own."""

GLIMPSES = 3
"""So many of a run's latest pictures are kept for a while, for its posture."""

GLIMPSES_KEPT_S = 300
GLIMPSED_SCORE = 0.3

_WEAKEST_CANDIDATE = 0.5
_RUNS = 3


def _is_candidate(incident: Incident) -> bool:
    return not incident.review.closed and (incident.alert or incident.confidence >= _WEAKEST_CANDIDATE)


def _has_new_pictures(run: Run) -> bool:
    """Whether it has a better picture than was judged or, if it was doubted, more that could clear it."""
    opinion = run.opinion
    if opinion is None or opinion.of != run.best.score:
        return True
    return (opinion.shift or 0) < 0 and opinion.glimpses < min(run.glimpses, GLIMPSES)


def _wanting_opinion(incident: Incident) -> list[Run]:
    """Choose among its strongest runs and its alerts. The models cannot judge thermal or tiny pictures."""
    runs = [
        run
        for place, run in enumerate(sorted(incident.runs, key=lambda run: -run.best.score))
        if (place < _RUNS or run.alert)
        and _has_new_pictures(run)
        and not run.thermal
        and run.best.score >= GLIMPSED_SCORE
        and run.best.size_px >= SMALLEST_JUDGED_PX
    ]
    # One that was doubted may have got a better picture since.
    return (
        runs if runs and (_is_candidate(incident) or any(run.doubted or run.opinion for run in runs)) else []
    )


def _wanting_posture(incident: Incident) -> list[Run]:
    """Choose those of its latest runs that have pictures which the classifier has not seen."""
    latest = sorted(incident.runs, key=lambda run: -run.last_seen)[:_RUNS]
    runs = [run for run in latest if run.glimpses > (run.posture.of if run.posture else 0)]
    return runs if runs and _is_candidate(incident) else []


WANTED: dict[Examination, Callable[[Incident], list[Run]]] = {
    "opinions": _wanting_opinion,
    "postures": _wanting_posture,
}


def wait_score(incident: Incident, queue: Examination, runs: Sequence[Run]) -> float:
    """The highest goes first: new runs by confidence, then the rest by how long they have waited."""
    is_new = any((run.opinion if queue == "opinions" else run.posture) is None for run in runs)
    return round(incident.confidence, 3) if is_new else -incident.last_seen
