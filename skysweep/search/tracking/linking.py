"""Which of one drone's runs are people whom other drones, or its own earlier passes, have seen."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from skysweep.geo.camera import Points
from skysweep.geo.plane import Plane
from skysweep.search.incidents.placing import weight
from skysweep.search.incidents.run import FRESH_S, Run
from skysweep.search.incidents.track import MOVING_AT_FIRST, SEEMS_TO_MOVE, WALKING_M_S, Track
from skysweep.search.tracking.matching import affinity, assign, density
from skysweep.search.tracking.offsets import NEIGHBOURHOOD_M, pair_densities

_NEW_PERSON_DENSITY = 0.0002
_CLUTTER_DENSITY = 0.004
"""Both are for a square metre. A link must be likelier than these, so a weak run joins only from close by."""

_NEW_WALKER_DENSITY = 0.00002
_LOYALTY = 0.7
"""The log odds in favour of a link that stands, so that incidents do not trade runs back and forth."""

_OFFSET_FAILS = (0.6, 1.1), (0.001, 1.0)
"""The warp of two views in metres, and the chance that no offset between the drones holds for them."""

_CHANGE_CHANCE = 0.02
"""This is low, or a walker who passed by would carry off the marker of someone lying still."""

_REACH_BIASES = 4.5
"""No offset that is tried brings together two runs further apart than this."""

_WANDER_M_S = 0.15
_TURN_M_S = 0.35
_LONGEST_WALK_S = 120.0


def link(
    own: Sequence[Run],
    others: Sequence[Sequence[Run]],
    standing: dict[int, int],
    settled: set[int],
    barred: set[tuple[int, int]],
) -> dict[int, int]:
    """Match the indices of `own` runs to those of `others`, each being an incident's runs from other sources.

    `standing` are the present links. Own runs in `settled` keep theirs, and only help to show the offsets.
    `barred` links are never made.
    """
    kept = {row: column for row, column in standing.items() if row in settled}
    entries = [(column, run) for column, runs in enumerate(others) for run in runs]
    if not entries or len(settled) == len(own):
        return kept
    plane = Plane(next(run.track.position for run in own if run.track))
    ours, theirs = _Tracks(own, plane), _Tracks([run for _, run in entries], plane)
    members = np.array([column for column, _ in entries])[:, None] == np.arange(len(others))
    weights = np.array([weight(run) for _, run in entries])
    shares = members * (weights / (members @ (weights @ members)))[:, None]
    odds = _still_odds(ours, theirs) @ shares
    if any(track.moving > SEEMS_TO_MOVE for track in ours.tracks + theirs.tracks):
        odds += (_walked_odds(ours, theirs)[..., None] * members).max(1)
    usual = (theirs.usual_scores[:, None] * members).max(0)
    gains = np.log(odds * affinity(ours.usual_scores, usual) + 1e-30)
    since, source = min(run.first_seen for run in own) - FRESH_S, own[0].source
    for column, other in entries:
        if other.last_seen >= since and other.source == source:
            for row in np.flatnonzero(gains[:, column] > -_LOYALTY).tolist():
                if own[row].is_apart_from(other):
                    gains[row, column] = -np.inf
    for pair in barred:
        gains[pair] = -np.inf
    for pair in standing.items():
        gains[pair] += _LOYALTY
    if settled:
        gains[list(settled)] = gains[:, list(kept.values())] = -1
    return kept | assign(gains)


class _Tracks:
    """Runs as arrays, in metres on a plane."""

    def __init__(self, runs: Sequence[Run], plane: Plane) -> None:
        self.runs, self.plane = runs, plane
        self.tracks: list[Track] = [run.track for run in runs if run.track]
        self.points_m = plane.points([track.position for track in self.tracks])
        self.velocities_m_s = np.array([complex(*track.velocity_m_s) for track in self.tracks])
        rows = [
            (
                track.moving,
                track.bias_m**2,
                track.warp_m**2,
                track.velocity_variance,
                run.usual_score,
                run.strength * (1 - track.moving),
                _NEW_PERSON_DENSITY + _CLUTTER_DENSITY * (1 - run.scores[0]) ** 4,
            )
            for run, track in zip(runs, self.tracks, strict=True)
        ]
        (
            self.moving,
            self.bias_m2,
            self.warp_m2,
            self.velocity_variance,
            self.usual_scores,
            self.landmarks,
            self.new,
        ) = np.array(rows).T


def _still_odds(ours: _Tracks, theirs: _Tracks) -> Points:
    """The odds that each of ours (rows) is each of theirs standing still, and not someone new."""
    gaps_m, spread_m2 = ours.points_m[:, None] - theirs.points_m, ours.bias_m2[:, None] + theirs.bias_m2
    distances_m = np.abs(gaps_m)
    near = distances_m**2 < np.maximum(_REACH_BIASES**2 * spread_m2, NEIGHBOURHOOD_M**2)
    sources: dict[tuple[str, str], list[int]] = defaultdict(list)
    for column in near.any(0).nonzero()[0].tolist():
        sources[theirs.runs[column].source].append(column)
    aligned = np.zeros(near.shape)
    for columns in sources.values():
        rows = near[:, columns].any(1).nonzero()[0]
        # Errors of heading and height warp one drone's view against another's, which no offset expresses.
        warp_m = math.sqrt(2 * median(ours.warp_m2.tolist()) + 2 * median(theirs.warp_m2[columns].tolist()))
        bias_m = math.sqrt(median(ours.bias_m2.tolist()) + median(theirs.bias_m2[columns].tolist()))
        pairs = rows[:, None], np.array(columns)
        aligned[pairs] = pair_densities(
            gaps_m[pairs], ours.landmarks[rows], theirs.landmarks[columns], bias_m, warp_m
        )
    fails = np.interp(np.sqrt(ours.warp_m2[:, None] + theirs.warp_m2), *_OFFSET_FAILS)
    densities = aligned + fails * (density(distances_m, spread_m2) - aligned)
    both_still = (1 - ours.moving[:, None]) * ((1 - theirs.moving) / (1 - MOVING_AT_FIRST))
    odds: Points = densities * (_CHANGE_CHANCE + both_still) / ours.new[:, None]
    return odds


def _walked_odds(ours: _Tracks, theirs: _Tracks) -> Points:
    """The odds that each of theirs walked on to become each of ours, at a velocity that suits both."""
    times = [track.time for track in ours.tracks]
    starts = [track.nearest_point(sum(times) / len(times)) for track in theirs.tracks]
    elapsed_s = np.subtract.outer(times, [point.time for point in starts])
    gaps_m = ours.points_m[:, None] - ours.plane.points([point.position for point in starts])
    variances = ours.velocity_variance[:, None] + theirs.velocity_variance
    our_share = theirs.velocity_variance / variances
    differences_m_s = ours.velocities_m_s[:, None] - theirs.velocities_m_s
    velocities_m_s = theirs.velocities_m_s + our_share * differences_m_s
    doubts = ours.velocity_variance[:, None] * our_share + _WANDER_M_S**2
    spread_m2 = ours.bias_m2[:, None] + theirs.bias_m2 + doubts * elapsed_s**2
    densities = density(gaps_m - velocities_m_s * elapsed_s, spread_m2)
    agreement = density(differences_m_s, variances + _TURN_M_S**2)
    usual = density(ours.velocities_m_s, ours.velocity_variance + WALKING_M_S**2)
    # Anyone might stand where a walker could have got to, so ours must not seem to be still.
    new = ours.moving * _NEW_WALKER_DENSITY + (1 - ours.moving) * ours.new
    odds: Points = (ours.moving / new / usual)[:, None] * theirs.moving * densities * agreement
    return odds * (np.abs(elapsed_s) <= _LONGEST_WALK_S)
