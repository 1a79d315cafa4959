"""Which sighting of a look continues which of its drone's tracks, and what all matching shares."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from skysweep.geo.camera import Points
from skysweep.geo.earth import Position, position_to_offset
from skysweep.geo.view import Fix
from skysweep.incidents.incident import Incident
from skysweep.incidents.looks import Look
from skysweep.incidents.track import WALKING_M_S, Track

_NEWCOMER_DENSITY = 0.0015
_CLUTTER_DENSITY = 0.006
"""A square metre. A match must be likelier than these, so a weak box joins only from close by."""

_CHANGE_CHANCE = 0.05
_SWERVE_M_S = 0.4
_WILD_SHARE, _WILD_VARIANCE = 0.12, 4.0
_AFFINITY = 4.0
_SENIORITY = 6.0
_EDGE_SHARE = 0.16


def assign(gains: Points) -> dict[int, int]:
    """Rows to columns, one to one, with the greatest total gain; pairs that gain nothing stay apart."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    return {
        int(row): int(column) for row, column in zip(rows, columns, strict=True) if gains[row, column] > 0
    }


def to_metres(origin: Position, positions: Sequence[Position]) -> Points:
    """Rows of east and north."""
    return np.array([position_to_offset(origin, each) for each in positions]).reshape(-1, 2)


def density(gaps: Points, variances: ArrayLike) -> Points:
    """A round Gaussian at rows of east and north, with the wider tail that real errors have."""
    spreads = np.asarray(variances)
    squares = (gaps**2).sum(-1) / spreads
    wild = _WILD_SHARE / _WILD_VARIANCE * np.exp(-0.5 * squares / _WILD_VARIANCE)
    result: Points = ((1 - _WILD_SHARE) * np.exp(-0.5 * squares) + wild) / (2 * np.pi * spreads)
    return result


def affinity(scores: ArrayLike, other_scores: ArrayLike) -> Points:
    """Rows by columns, 1 for equal scores: a person's sightings belong together, not with a stray box."""
    result: Points = np.exp(-_AFFINITY * np.subtract.outer(scores, other_scores) ** 2)
    return result


def continue_tracks(
    time: float,
    fixes: Sequence[Fix],
    scores: Sequence[float],
    tracks: Sequence[Track],
    usual_scores: Sequence[float],
) -> dict[int, int]:
    """Indices of `fixes` to those of `tracks`, which have the same bias."""
    if not fixes or not tracks:
        return {}
    origin = fixes[0].position
    points_m = to_metres(origin, [fix.position for fix in fixes])[:, None]
    noise_m2 = np.array(
        [[track.step_noise_m(fix) ** 2 + track.noise_m**2 for track in tracks] for fix in fixes]
    )
    elapsed_s = time - np.array([track.time for track in tracks])
    moving = _CHANGE_CHANCE + (1 - 2 * _CHANGE_CHANCE) * np.array([track.moving for track in tracks])
    gaps_m = points_m - to_metres(origin, [track.expected for track in tracks])
    ahead_m = np.array([track.velocity_m_s for track in tracks]) * elapsed_s[:, None]
    # Someone who has been still may set off in any direction.
    doubts = np.array([track.velocity_variance for track in tracks]) + (1 - moving) * WALKING_M_S**2
    moved = density(gaps_m - ahead_m, noise_m2 + (doubts + _SWERVE_M_S**2) * elapsed_s**2)
    densities = (1 - moving) * density(gaps_m, noise_m2) + moving * moved
    densities *= affinity(scores, usual_scores) * np.maximum(noise_m2, 1)
    unmatched = _NEWCOMER_DENSITY + _CLUTTER_DENSITY * (1 - np.array(scores)) ** 4
    gains = np.log(densities / unmatched[:, None] + 1e-30)
    # Where two halves of one person are boxed, the stronger belongs to the older track, whichever it is.
    seniority = np.multiply(usual_scores, [min(len(track.recent) - 1, 4) / 4 for track in tracks])
    return assign(np.where(gains > 0, gains + _SENIORITY * np.outer(scores, seniority), 0))


def in_view(look: Look, incidents: Sequence[Incident]) -> list[Incident]:
    """Those that the look should have shown: well inside its footprint, and not known to be moving."""
    footprint = look.whereabouts.footprint
    still = [(each, place) for each in incidents if (place := each.measured) and place.velocity_m_s is None]
    if not footprint or not still:
        return []
    corners_m = to_metres(footprint[0], footprint)
    corners_m += _EDGE_SHARE * (corners_m.mean(0) - corners_m)
    sides_m = np.roll(corners_m, -1, 0) - corners_m
    gaps_m = to_metres(footprint[0], [place.position for _, place in still])[:, None] - corners_m
    turns = sides_m[:, 0] * gaps_m[..., 1] - sides_m[:, 1] * gaps_m[..., 0]
    inside = np.abs(np.sign(turns).sum(1)) == len(footprint)
    return [incident for (incident, _), within in zip(still, inside, strict=True) if within]
