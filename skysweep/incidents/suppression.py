"""Which runs may join an incident that is dismissed or rescued, and so raise no alert.

Whatever is in doubt stays out, and becomes an incident of its own.
"""

import math
from collections.abc import Sequence

from skysweep.geo.earth import distance_m
from skysweep.incidents import evidence
from skysweep.incidents.incident import Incident
from skysweep.incidents.placing import MOVING_CHANCE
from skysweep.incidents.run import FRESH_S, Run
from skysweep.incidents.verdict import Likeness

_STRONGER_LOG_ODDS = 0.75
_SIZE_RATIO = 1.5
_REACH_BIASES = 2.5
_SAME_FLIGHT_SHARE = 0.6
"""Of that reach, within one recording: most of the GPS error is then the same on both passes."""


def likeness(incident: Incident) -> Likeness | None:
    """What later runs are compared with."""
    if (best := incident.best_run) is None:
        return None
    sizes_m = [run.size_m for run in incident.runs if run.size_m]
    return Likeness(best.best.score, incident.alert, (min(sizes_m), max(sizes_m)) if sizes_m else None)


def outdoes(score: float, known: Likeness | None, alert_confidence: float) -> bool:
    """Whether a sighting is too much like a person to be the dismissed object."""
    if known is None:
        return False
    stronger = evidence.log_odds(score) - evidence.log_odds(known.score) > _STRONGER_LOG_ODDS
    return stronger or (score >= alert_confidence and not known.alert)


def may_join(run: Run, closed: Incident, alert_confidence: float) -> bool:
    """Whether the run shows nothing that the coordinator has not already judged."""
    if not any(_is_at(run, judged) for judged in closed.runs if judged.held):
        return False
    known = closed.review.likeness
    # A copy may be sharper than what was judged. Past the original's end, it must look like the object.
    if any(
        _is_copy(run, each) and (known is None or run.last_seen <= each.last_seen + FRESH_S)
        for each in closed.runs
    ):
        return True
    if known is None or run.track is None or run.track.moving > MOVING_CHANCE:
        return False
    if known.sizes_m and run.size_m:
        least_m, most_m = known.sizes_m
        if not least_m / _SIZE_RATIO <= run.size_m <= most_m * _SIZE_RATIO:
            return False
    would_alert = evidence.confidence(run.scores, run.sightings, 0) >= alert_confidence
    return not outdoes(run.best.score, known, alert_confidence) and (known.alert or not would_alert)


def has_rival(run: Run, unexplained: Sequence[Run], closed: Incident, alert_confidence: float) -> bool:
    """Whether another run could as well be the closed incident, so that this one may be someone beside it."""
    least = evidence.log_odds(run.best.score) - _STRONGER_LOG_ODDS
    return any(
        evidence.log_odds(other.best.score) >= least
        and may_join(other, closed, alert_confidence)
        and not any(other.is_apart_from(judged) for judged in closed.runs if judged.held)
        for other in unexplained
    )


def _is_at(run: Run, judged: Run) -> bool:
    if run.track is None or judged.track is None:
        return False
    reach_m = _REACH_BIASES * math.hypot(run.track.bias_m, judged.track.bias_m)
    if (run.recording, run.source) == (judged.recording, judged.source):
        reach_m *= _SAME_FLIGHT_SHARE
    # A walker is compared where they were at the time.
    then = judged.track.nearest_point(run.track.time).position
    return min(distance_m(run.track.position, each) for each in (then, judged.track.position)) <= reach_m


def _is_copy(run: Run, other: Run) -> bool:
    """Whether it is the same camera at the same time, as with the memory card of a flight seen live."""
    if run.drones[0] != other.drones[0] or (run.recording, run.lane) == (other.recording, other.lane):
        return False
    return run.first_seen <= other.last_seen + FRESH_S and other.first_seen <= run.last_seen + FRESH_S
