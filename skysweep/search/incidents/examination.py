"""Which runs are due a closer look, and in what order. `skysweep.pipeline.examination` takes the looks."""

from collections.abc import Callable, Iterator, Sequence

from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.run import Run
from skysweep.search.store import keys
from skysweep.search.store.transaction import Command
from skysweep.vision.types import SMALLEST_JUDGED_PX

GLIMPSES = 3
"""So many of a run's latest pictures are kept for a while, for its posture."""

GLIMPSES_KEPT_S = 300
GLIMPSED_SCORE = 0.3

_WEAKEST_CANDIDATE = 0.5
_RUNS = 3


def _is_candidate(incident: Incident) -> bool:
    return not incident.review.closed and (incident.alert or incident.confidence >= _WEAKEST_CANDIDATE)


def _has_news(run: Run) -> bool:
    """A better picture; or, for a doubted run, more of the few that could change the verdict."""
    said = run.opinion
    if said is None or said.of != run.best.score:
        return True
    return (said.shift or 0) < 0 and said.glimpses < min(run.glimpses, GLIMPSES)


def _wanting_opinion(incident: Incident) -> list[Run]:
    """Of its strongest runs and its alerts. The models know neither heat nor specks."""
    runs = [
        run
        for place, run in enumerate(sorted(incident.runs, key=lambda run: -run.best.score))
        if (place < _RUNS or run.alert)
        and _has_news(run)
        and not run.thermal
        and run.best.score >= GLIMPSED_SCORE
        and run.best.size_px >= SMALLEST_JUDGED_PX
    ]
    # One that was doubted may have got a better picture since.
    return (
        runs if runs and (_is_candidate(incident) or any(run.doubted or run.opinion for run in runs)) else []
    )


def _wanting_posture(incident: Incident) -> list[Run]:
    """Of its latest runs, those with pictures that the classifier has not seen."""
    latest = sorted(incident.runs, key=lambda run: -run.last_seen)[:_RUNS]
    runs = [run for run in latest if run.glimpses > (run.posture.of if run.posture else 0)]
    return runs if runs and _is_candidate(incident) else []


WANTED: dict[str, Callable[[Incident], list[Run]]] = {
    keys.DUE_OPINIONS: _wanting_opinion,
    keys.DUE_POSTURES: _wanting_posture,
}
"""By queue."""


def wait_score(incident: Incident, queue: str, runs: Sequence[Run]) -> float:
    """Highest first: new runs by confidence, then the rest by how long they have waited."""
    is_new = any((run.opinion if queue == keys.DUE_OPINIONS else run.posture) is None for run in runs)
    return round(incident.confidence, 3) if is_new else -incident.last_seen


def requests(incidents: Sequence[Incident]) -> Iterator[Command]:
    """The commands that queue those who are due."""
    for queue, wanting in WANTED.items():
        due = [
            part
            for each in incidents
            if (runs := wanting(each))
            for part in (wait_score(each, queue, runs), each.id)
        ]
        for at in range(0, len(due), 3000):
            yield "ZADD", queue, "GT", *due[at : at + 3000]
