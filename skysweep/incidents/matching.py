"""Decides which incident each located sighting of a look belongs to."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from skysweep.geo.camera import Points
from skysweep.geo.earth import Position, position_to_offset
from skysweep.geo.view import Fix
from skysweep.incidents.incident import Incident
from skysweep.incidents.looks import Look
from skysweep.incidents.offsets import pair_densities
from skysweep.incidents.track import Track

_NEW_PERSON_DENSITY = 0.0003
_CLUTTER_DENSITY = 0.004
"""A square metre. A match must be likelier than these, so a weak box joins only from close by."""

_USUAL_SPREAD_M2 = 12.0
"""Where two positions are vaguer than this, the gate keeps its width in standard deviations."""

_OFFSET_WRONG_CHANCE = 0.25
_MAX_OFFSET_POINTS = 40
_EDGE_SHARE = 0.16


def assign(gains: Points) -> dict[int, int]:
    """Rows to columns, one to one, with the greatest total gain; pairs that gain nothing stay apart."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    return {
        int(row): int(column) for row, column in zip(rows, columns, strict=True) if gains[row, column] > 0
    }


def match_located(
    look: Look, fixes: Sequence[Fix], scores: Sequence[float], candidates: Sequence[Incident]
) -> dict[int, int]:
    """Indices of `fixes` to those of `candidates`. Two boxes in one frame never share an incident."""
    if not fixes or not candidates:
        return {}
    frame = _Frame(look.time, fixes, np.array(scores))
    own: dict[int, Track] = {}
    others: dict[tuple[str, str], list[tuple[int, Track, float]]] = defaultdict(list)
    for column, incident in enumerate(candidates):
        if continued := incident.track_for(look):
            own[column] = continued
        total = sum(track.weight for track in incident.tracks)
        for track in incident.tracks:
            if track is not continued:  # With no share, a track still shows the offset between the drones.
                others[track.drone, track.reference].append(
                    (column, track, 0 if continued else track.weight / total)
                )
    densities = np.zeros((len(candidates), len(fixes)))
    densities[list(own)] = frame.own_densities(list(own.values())).T
    for entries in others.values():
        columns, tracks, shares = zip(*entries, strict=True)
        if any(shares):
            np.add.at(
                densities, list(columns), (frame.other_densities(tracks, list(own.values())) * shares).T
            )
    # A doubtful incident must not take a sighting from the real person beside it.
    densities = densities.T * [0.3 + 0.7 * incident.scores[0] for incident in candidates]
    unmatched = _NEW_PERSON_DENSITY + _CLUTTER_DENSITY * (1 - frame.scores) ** 4
    return assign(np.log(densities / unmatched[:, None] + 1e-30))


def in_view(look: Look, incidents: Sequence[Incident]) -> list[Incident]:
    """Those that the look should have shown: well inside its footprint, and not known to have moved on."""
    footprint = look.whereabouts.footprint
    if not footprint or not incidents:
        return []
    corners_m = _to_metres(footprint[0], footprint)
    corners_m += _EDGE_SHARE * (corners_m.mean(0) - corners_m)
    sides_m = np.roll(corners_m, -1, 0) - corners_m
    places = [(incident.track_for(look) or incident.tracks[-1]).position for incident in incidents]
    gaps_m = _to_metres(footprint[0], places)[:, None] - corners_m
    turns = sides_m[:, 0] * gaps_m[..., 1] - sides_m[:, 1] * gaps_m[..., 0]
    inside = np.abs(np.sign(turns).sum(1)) == len(footprint)
    return [each for each, within in zip(incidents, inside, strict=True) if within and not each.is_moving]


def _to_metres(origin: Position, positions: Sequence[Position]) -> Points:
    return np.array([position_to_offset(origin, each) for each in positions]).reshape(-1, 2)


def _density(gaps_m: Points, variances_m2: Points) -> Points:
    result: Points = np.exp(-0.5 * (gaps_m**2).sum(-1) / variances_m2) / (2 * np.pi * variances_m2)
    return result


class _Frame:
    """A look's located sightings, in metres from the first. Densities have a row for each."""

    def __init__(self, time: float, fixes: Sequence[Fix], scores: Points) -> None:
        self._time, self._origin, self.scores = time, fixes[0].position, scores
        self._points_m = _to_metres(self._origin, [fix.position for fix in fixes])
        self._noise_m2 = np.array([[fix.noise_m**2] for fix in fixes])
        self._bias_m2 = np.array([[fix.bias_m**2] for fix in fixes])

    def own_densities(self, tracks: Sequence[Track]) -> Points:
        """If each sighting continues each track, which has the same bias."""
        still, moved, _ = self._forecasts(tracks, self._noise_m2)
        return still + moved

    def other_densities(self, tracks: Sequence[Track], own: Sequence[Track]) -> Points:
        """If each sighting is the person of each track, all by one other drone or another pass."""
        spread_m2 = self._bias_m2 + [track.bias_m**2 for track in tracks]
        still, moved, moving = self._forecasts(tracks, spread_m2)
        theirs_m, their_weights = self._landmarks(tracks)
        own_m, own_weights = self._landmarks(
            sorted(own, key=lambda each: -each.strength)[:_MAX_OFFSET_POINTS]
        )
        apart = (np.linalg.norm(own_m[:, None] - self._points_m, axis=-1) > 1.0).all(1)
        ours_m, our_weights = (
            np.vstack([self._points_m, own_m[apart]]),
            np.append(self.scores, own_weights[apart]),
        )
        # Errors of heading and height warp one drone's view against another's, which no offset expresses.
        noise_m = np.sqrt(
            2 * np.median(self._noise_m2) + 2 * np.median([track.noise_m**2 for track in tracks])
        )
        aligned = pair_densities(
            ours_m, our_weights, theirs_m, their_weights, np.sqrt(np.median(spread_m2)), noise_m
        )
        still = (
            _OFFSET_WRONG_CHANCE * still + (1 - _OFFSET_WRONG_CHANCE) * (1 - moving) * aligned[: len(still)]
        )
        densities: Points = (still + moved) * np.maximum(spread_m2 / _USUAL_SPREAD_M2, 1)
        return densities

    def _forecasts(self, tracks: Sequence[Track], variance_m2: Points) -> tuple[Points, Points, Points]:
        """The densities with each person still and on the move, times their chances; and the latter chance."""
        forecasts = [track.forecast(self._time) for track in tracks]
        moving = np.array([each.moving for each in forecasts])
        points_m = self._points_m[:, None]
        still_m = points_m - _to_metres(self._origin, [each.still for each in forecasts])
        moved_m = points_m - _to_metres(self._origin, [each.moved for each in forecasts])
        still = _density(still_m, variance_m2 + [each.still_m2 for each in forecasts])
        moved = _density(moved_m, variance_m2 + [each.moved_m2 for each in forecasts])
        return (1 - moving) * still, moving * moved, moving

    def _landmarks(self, tracks: Sequence[Track]) -> tuple[Points, Points]:
        weights = np.array([min(track.strength, 1.0) * (1 - track.moving) for track in tracks])
        return _to_metres(self._origin, [track.position for track in tracks]), weights
