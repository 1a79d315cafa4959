"""Which sightings and runs may join an incident that is dismissed or rescued, and so raise no alert.

Whatever is in doubt stays out, and becomes an incident of its own.
"""

import math
from collections.abc import Sequence

from skysweep.geo.earth import distance_m
from skysweep.search.incidents import evidence
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.placing import MOVING_CHANCE
from skysweep.search.incidents.run import FRESH_S, Run
from skysweep.search.incidents.track import Deviation, Track
from skysweep.search.incidents.verdict import Likeness

_STRONGER_LOG_ODDS = 0.75
_SIZE_RATIO = 1.5
_REACH_BIASES = 2.5
_SAME_FLIGHT_SHARE = 0.6
"""The reach is shorter within one recording, where most of the GPS error is the same on both passes."""

_SAME_MOMENT_WARPS = 2.5
"""The reach between two recordings that adjoin, which share all of the drone's bias."""

_WAVERING_SCORE = 0.15
"""An alert's score rises by so much from look to look, which near 1 is a great change in its odds."""

_UNBROKEN_S = 2.5
"""After a longer gap, whoever shows a stride away may as well be someone else."""


def likeness(runs: Sequence[Run]) -> Likeness | None:
    """Sum up how the judged runs looked, for later sightings and runs to be compared with."""
    if not runs:
        return None
    sizes_m = [run.size_m for run in runs if run.size_m]
    return Likeness(
        max(run.best.score for run in runs),
        any(run.alert and not run.doubted for run in runs),
        (min(sizes_m), max(sizes_m)) if sizes_m else None,
    )


def may_continue(
    run: Run, closed: Incident, score: float, deviation: Deviation, alert_confidence: float
) -> bool:
    """Whether a sighting may be added to a run of a closed incident, being plainly the same thing."""
    if (known := _known(closed)) is None:
        return False
    on_the_spot = deviation.distance <= deviation.noise
    in_a_stride = deviation.distance <= deviation.noise + deviation.stride
    if not (on_the_spot or (in_a_stride and deviation.elapsed_s <= _UNBROKEN_S)):
        return False
    if not run.held:  # `may_join` weighs such a run as a whole, after each look.
        return True
    if on_the_spot:
        wavers = known.alert and (_is_person(closed) or score <= known.score + _WAVERING_SCORE)
        return wavers or not _outdoes(score, known, alert_confidence)
    if_repeated = evidence.confidence([score] * evidence.KEPT_SCORES, 1, 0)
    is_new_alert = not known.alert and score > known.score and if_repeated >= alert_confidence
    return not (is_new_alert or _outdoes(score, known, alert_confidence))


def may_join(run: Run, closed: Incident, alert_confidence: float) -> bool:
    """Whether the run shows nothing that the coordinator has not already judged."""
    known = _known(closed)
    if known is None or not any(_is_at(run, judged) for judged in closed.runs if judged.held):
        return False
    is_new_alert = not known.alert and evidence.confidence(run.scores, run.sightings, 0) >= alert_confidence
    is_stronger = _outdoes(run.best.score, known, alert_confidence)
    if originals := [each for each in closed.runs if _is_copy(run, each)]:
        if is_new_alert and run.best.score > known.score:
            return False
        # A copy may be sharper than what was judged, but only for as long as the original lasts.
        if any(run.last_seen <= each.last_seen + FRESH_S for each in originals):
            return True
        if closed.review.reason != "object":
            return (known.alert and _is_person(closed)) or not is_stronger
    if closed.review.reason != "object" or run.track is None or run.track.moving > MOVING_CHANCE:
        return False
    if known.sizes_m and run.size_m:
        least_m, most_m = known.sizes_m
        if not least_m / _SIZE_RATIO <= run.size_m <= most_m * _SIZE_RATIO:
            return False
    return not (is_stronger or is_new_alert)


def has_rival(run: Run, unexplained: Sequence[Run], closed: Incident, alert_confidence: float) -> bool:
    """Whether another run could as well be the closed incident, so that this one may be someone beside it."""
    least = evidence.log_odds(run.best.score) - _STRONGER_LOG_ODDS
    return any(
        evidence.log_odds(other.best.score) >= least
        and may_join(other, closed, alert_confidence)
        and not any(other.is_apart_from(judged) for judged in closed.runs if judged.held)
        for other in unexplained
    )


def _known(closed: Incident) -> Likeness | None:
    """A stored verdict may have no likeness, and then the runs that were judged stand for it."""
    return closed.review.likeness or likeness([run for run in closed.runs if run.held])


def _outdoes(score: float, known: Likeness, alert_confidence: float) -> bool:
    """Whether a sighting is too much like a person to be the thing that was judged."""
    stronger = evidence.log_odds(score) - evidence.log_odds(known.score) > _STRONGER_LOG_ODDS
    return stronger or (score >= alert_confidence and not known.alert)


def _is_person(closed: Incident) -> bool:
    """Whether the coordinator saw a person, so that a higher score tells of nobody new."""
    return closed.status == "rescued" or closed.review.reason == "own_team"


def _is_at(run: Run, judged: Run) -> bool:
    if run.track is None or judged.track is None:
        return False
    reach_m = _REACH_BIASES * math.hypot(run.track.bias_m, judged.track.bias_m)
    if (run.recording, run.source) == (judged.recording, judged.source):
        reach_m *= _SAME_FLIGHT_SHARE
    return _apart_m(run.track, judged.track) <= reach_m


def _apart_m(track: Track, other: Track) -> float:
    """A walker is compared where they were at the time."""
    then = other.nearest_point(track.time).position
    return min(distance_m(track.position, each) for each in (then, other.position))


def _is_copy(run: Run, other: Run) -> bool:
    """Whether it is the same camera at the same time, as with the memory card of a flight seen live."""
    if run.drones[0] != other.drones[0] or (run.recording, run.session) == (other.recording, other.session):
        return False
    gap_s = max(run.first_seen, other.first_seen) - min(run.last_seen, other.last_seen)
    if gap_s <= 0 or gap_s > FRESH_S or run.track is None or other.track is None:
        return gap_s <= 0
    # With no moment in common, the thing may be out of sight and this may be someone beside it.
    return _apart_m(run.track, other.track) <= _SAME_MOMENT_WARPS * (run.track.warp_m + other.track.warp_m)
