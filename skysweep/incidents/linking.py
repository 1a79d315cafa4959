"""Which of one drone's runs are people whom other drones, or its own earlier passes, have seen."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from skysweep.geo.camera import Points
from skysweep.geo.earth import Position
from skysweep.incidents.matching import affinity, assign, density, to_metres
from skysweep.incidents.offsets import pair_densities
from skysweep.incidents.placing import weight
from skysweep.incidents.run import FRESH_S, Run
from skysweep.incidents.track import MOVING_AT_FIRST, WALKING_M_S, Track

_NEW_PERSON_DENSITY = 0.0002
_CLUTTER_DENSITY = 0.004
"""A square metre. A link must be likelier than these, so a weak run joins only from close by."""

_NEW_WALKER_DENSITY = 0.00002
_LOYALTY = 0.7
"""The log odds in favour of a link that stands, so that incidents do not trade runs back and forth."""

_OFFSET_FAILS = (0.6, 1.1), (0.001, 1.0)
"""The warp of two views in metres, and the chance that no offset between the drones holds for them."""

_CHANGE_CHANCE = 0.02
"""Low, since a walker who passed by would otherwise carry off the marker of someone lying still."""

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
    """Indices of `own` runs to those of `others`, each of which is an incident's runs from other sources.

    `standing` are the present links. Own runs in `settled` keep theirs, and only help to show the offsets.
    `barred` links are never made.
    """
    kept = {row: column for row, column in standing.items() if row in settled}
    sources: dict[tuple[str, str], list[tuple[int, Run, float]]] = defaultdict(list)
    for column, runs in enumerate(others):
        total = sum(map(weight, runs))
        for run in runs:
            sources[run.source].append((column, run, weight(run) / total))
    if not sources or len(settled) == len(own):
        return kept
    ours = _Tracks(own, own[0].track.position if own[0].track else Position(0, 0))
    still, walked = np.zeros((2, len(others), len(own)))
    for entries in sources.values():
        columns, runs, shares = map(list, zip(*entries, strict=True))
        theirs = _Tracks(runs, ours.origin)
        np.add.at(still, columns, (_still_odds(ours, theirs) * shares).T)
        np.maximum.at(walked, columns, _walked_odds(ours, theirs).T)
    usual = [max((run.usual_score for run in runs), default=0) for runs in others]
    gains = np.log((still + walked).T * affinity([run.usual_score for run in own], usual) + 1e-30)
    since = min(run.first_seen for run in own) - FRESH_S
    for column, runs in enumerate(others):
        for other in (run for run in runs if run.source == own[0].source and run.last_seen >= since):
            gains[[row for row, run in enumerate(own) if run.is_apart_from(other)], column] = -np.inf
    for pair in barred:
        gains[pair] = -np.inf
    gains[list(standing), list(standing.values())] += _LOYALTY
    gains[list(settled)] = gains[:, list(kept.values())] = -1
    return kept | assign(gains)


class _Tracks:
    """Runs as arrays, in metres from `origin`."""

    def __init__(self, runs: Sequence[Run], origin: Position) -> None:
        self.origin = origin
        self.tracks: list[Track] = [run.track for run in runs if run.track]
        self.points_m = to_metres(origin, [track.position for track in self.tracks])
        self.moving, self.bias_m2, self.warp_m2, self.velocity_variance = np.array(
            [
                (track.moving, track.bias_m**2, track.warp_m**2, track.velocity_variance)
                for track in self.tracks
            ]
        ).T
        self.velocities_m_s = np.array([track.velocity_m_s for track in self.tracks])
        self.strengths = np.array([run.strength for run in runs])
        self.clutter = _CLUTTER_DENSITY * (1 - np.array([run.scores[0] for run in runs])) ** 4


def _still_odds(ours: _Tracks, theirs: _Tracks) -> Points:
    """That each of ours (rows) is each of theirs, at the same place, against being someone new."""
    spread_m2 = ours.bias_m2[:, None] + theirs.bias_m2
    alone = density(ours.points_m[:, None] - theirs.points_m, spread_m2)
    # Errors of heading and height warp one drone's view against another's, which no offset expresses.
    warp_m = np.sqrt(2 * np.median(ours.warp_m2) + 2 * np.median(theirs.warp_m2))
    landmarks = [(each.points_m, each.strengths * (1 - each.moving)) for each in (ours, theirs)]
    bias_m = np.sqrt(np.median(spread_m2))
    close, loose = (pair_densities(*landmarks[0], *landmarks[1], bias_m, each * warp_m) for each in (1, 2))
    fails = np.interp(np.sqrt(ours.warp_m2[:, None] + theirs.warp_m2), *_OFFSET_FAILS)
    densities = fails * alone + (1 - fails) * (0.6 * close + 0.4 * loose)
    both_still = (1 - ours.moving[:, None]) * (1 - theirs.moving) / (1 - MOVING_AT_FIRST)
    densities *= _CHANGE_CHANCE + both_still
    odds: Points = densities / (_NEW_PERSON_DENSITY + ours.clutter[:, None])
    return odds


def _walked_odds(ours: _Tracks, theirs: _Tracks) -> Points:
    """That each of theirs walked on to become each of ours, at a velocity that suits both."""
    now = float(np.mean([track.time for track in ours.tracks]))
    starts = [track.nearest_point(now) for track in theirs.tracks]
    elapsed_s = np.array([[track.time] for track in ours.tracks]) - [point.time for point in starts]
    gaps_m = ours.points_m[:, None] - to_metres(ours.origin, [point.position for point in starts])
    variances = ours.velocity_variance[:, None] + theirs.velocity_variance
    our_say = (theirs.velocity_variance / variances)[..., None]
    velocities_m_s = our_say * ours.velocities_m_s[:, None] + (1 - our_say) * theirs.velocities_m_s
    doubts = ours.velocity_variance[:, None] * theirs.velocity_variance / variances + _WANDER_M_S**2
    spread_m2 = ours.bias_m2[:, None] + theirs.bias_m2 + doubts * elapsed_s**2
    densities = density(gaps_m - velocities_m_s * elapsed_s[..., None], spread_m2)
    agreement = density(ours.velocities_m_s[:, None] - theirs.velocities_m_s, variances + _TURN_M_S**2)
    agreement /= density(ours.velocities_m_s, ours.velocity_variance + WALKING_M_S**2)[:, None]
    # Anyone might stand where a walker could have got to, so ours must not seem to be still.
    new = ours.moving * _NEW_WALKER_DENSITY + (1 - ours.moving) * (_NEW_PERSON_DENSITY + ours.clutter)
    odds: Points = (ours.moving / new)[:, None] * theirs.moving * densities * agreement
    return np.where(np.abs(elapsed_s) <= _LONGEST_WALK_S, odds, 0)
