"""Which sighting of a look continues which of its drone's tracks, and what all matching shares."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from skysweep.geo.camera import Points
from skysweep.geo.earth import Position
from skysweep.geo.plane import Plane, Vectors
from skysweep.geo.view import Fix
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import Look
from skysweep.search.incidents.track import WALKING_M_S, Track

_NEWCOMER_DENSITY = 0.0015
_CLUTTER_DENSITY = 0.006
"""Both are per square metre. A match must be likelier than these, so a weak box joins only from nearby."""

_CHANGE_CHANCE = 0.05
_SWERVE_M_S = 0.4
_WILD_SHARE, _WILD_VARIANCE = 0.12, 4.0
_AFFINITY = 4.0
_SENIORITY = 6.0
_EDGE_SHARE = 0.16


def assign(gains: Points) -> dict[int, int]:
    """Pair rows with columns for the greatest total gain. Pairs that gain nothing stay apart."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    return {
        row: column
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if gains[row, column] > 0
    }


def assign_allowed(gains: Points, is_allowed: Callable[[int, int], bool]) -> dict[int, int]:
    """Assign without the pairs that fail `is_allowed`. Only pairs that would be chosen are tested."""
    while True:
        pairs = assign(gains)
        if not (barred := [pair for pair in pairs.items() if not is_allowed(*pair)]):
            return pairs
        for pair in barred:
            gains[pair] = 0


def density(gaps: Vectors | Points, variances: Points) -> Points:
    """A round Gaussian, with the wider tail that real errors have."""
    scales = -0.5 / variances
    exponents = np.abs(gaps) ** 2 * scales
    wild = np.exp(exponents / _WILD_VARIANCE) * (_WILD_SHARE / _WILD_VARIANCE / (1 - _WILD_SHARE))
    result: Points = (np.exp(exponents) + wild) * scales * ((_WILD_SHARE - 1) / np.pi)
    return result


def affinity(scores: ArrayLike, other_scores: ArrayLike) -> Points:
    """Give 1 for equal scores and less for others, so that a person's track does not take a stray box."""
    result: Points = np.exp(-_AFFINITY * np.subtract.outer(scores, other_scores) ** 2)
    return result


def continue_tracks(
    time: float,
    fixes: Sequence[Fix],
    scores: Sequence[float],
    tracks: Sequence[Track],
    usual_scores: Sequence[float],
    is_allowed: Callable[[int, int], bool],
) -> dict[int, int]:
    """Match the indices of `fixes` to those of `tracks`. All are one drone's, and so share its bias."""
    if not fixes or not tracks:
        return {}
    plane = Plane(fixes[0].position)
    gaps_m = plane.points([fix.position for fix in fixes])[:, None] - plane.points(
        [t.expected for t in tracks]
    )
    noise_m2 = np.array(
        [[track.step_noise_m(fix) ** 2 + track.noise_m**2 for track in tracks] for fix in fixes]
    )
    columns, ahead_m = [], []
    for track, usual_score in zip(tracks, usual_scores, strict=True):
        elapsed_s, chance = time - track.time, _CHANGE_CHANCE + (1 - 2 * _CHANGE_CHANCE) * track.moving
        # Someone who has been still may set off in any direction.
        doubt = track.velocity_variance + (1 - chance) * WALKING_M_S**2 + _SWERVE_M_S**2
        columns.append((chance, doubt * elapsed_s**2, usual_score * min(len(track.recent) - 1, 4) / 4))
        ahead_m.append(complex(*track.velocity_m_s) * elapsed_s)
    moving, strayed_m2, seniority = np.array(columns).T
    densities = (1 - moving) * density(gaps_m, noise_m2) + moving * density(
        gaps_m - ahead_m, noise_m2 + strayed_m2
    )
    densities *= affinity(scores, usual_scores) * np.maximum(noise_m2, 1)
    unmatched = [[_NEWCOMER_DENSITY + _CLUTTER_DENSITY * (1 - score) ** 4] for score in scores]
    gains = np.log(densities / unmatched + 1e-30)
    # Where two halves of one person are boxed, the stronger belongs to the older track, whichever it is.
    return assign_allowed(
        (gains > 0) * (gains + np.multiply.outer(scores, _SENIORITY * seniority)), is_allowed
    )


def in_view(look: Look, incidents: Sequence[Incident]) -> list[Incident]:
    """Find the incidents that the frame should have shown: those well inside it and not moving."""
    still = [(each, place) for each in incidents if (place := each.measured) and place.velocity_m_s is None]
    if not look.location.footprint or not still:
        return []
    is_inside = within(look.location.footprint, 1 - _EDGE_SHARE)
    return [each for each, place in still if is_inside(place.position)]


def within(footprint: Sequence[Position], scale: float) -> Callable[[Position], bool]:
    """A test for the inside of a footprint, scaled about its middle."""
    plane = Plane(footprint[0])
    corners_m = [plane.point(corner) for corner in footprint]
    centre_m = sum(corners_m) / len(corners_m)
    corners_m = [centre_m + scale * (corner_m - centre_m) for corner_m in corners_m]
    sides = [(start, (end - start).conjugate()) for start, end in pairwise([*corners_m, corners_m[0]])]

    def is_inside(position: Position) -> bool:
        point_m = plane.point(position)
        return len({((point_m - start) * side).imag > 0 for start, side in sides}) == 1

    return is_inside
