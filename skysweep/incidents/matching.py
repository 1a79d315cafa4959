"""Decides which incident each located sighting of a look belongs to."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from skysweep.geo.camera import Camera, Points
from skysweep.geo.earth import Position, position_to_offset
from skysweep.geo.locate import Fix, reach_m
from skysweep.incidents.incident import Incident
from skysweep.incidents.looks import Look
from skysweep.incidents.offsets import pair_densities
from skysweep.incidents.track import Track

_NEW_PERSON_DENSITY = 0.0006
_CLUTTER_DENSITY = 0.004
"""A square metre. A match must be likelier than these, so a weak box joins only from close by."""

_OFFSET_WRONG_CHANCE = 0.15
_MAX_OFFSET_POINTS = 40
_EDGE_SHARE = 0.08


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
    frame = _Frame(look, fixes, np.array(scores))
    densities = np.zeros((len(fixes), len(candidates)))
    own: list[Track] = []
    others: dict[str, list[tuple[int, Track]]] = defaultdict(list)
    shares = np.zeros(len(candidates))
    for column, incident in enumerate(candidates):
        if track := incident.track_for(look):
            own.append(track)
            densities[:, column] = frame.own_density(track)
        else:
            shares[column] = 1 / sum(each.weight for each in incident.tracks)
        for each in incident.tracks:
            if each is not track:
                others[each.drone].append((column, each))
    for entries in others.values():
        columns, tracks = zip(*entries, strict=True)
        if shares[list(columns)].any():
            weights = shares[list(columns)] * [track.weight for track in tracks]
            np.add.at(densities.T, list(columns), (frame.other_densities(tracks, own) * weights).T)
    # A doubtful incident must not take a sighting from the real person beside it.
    densities *= [0.3 + 0.7 * incident.scores[0] for incident in candidates]
    unmatched = _NEW_PERSON_DENSITY + _CLUTTER_DENSITY * (1 - frame.scores) ** 4
    return assign(np.log(densities / unmatched[:, None] + 1e-30))


def in_view(look: Look, camera: Camera, incident: Incident) -> bool:
    """Whether the look should have shown the incident: well inside the frame, and not long after it moved."""
    track = incident.track_for(look)
    position = track.position if track else incident.position
    if position is None or (track is None and any(each.moving > 0.9 for each in incident.tracks)):
        return False
    ground_m = position_to_offset(camera.position, position)
    shares = camera.ground_to_pixel(ground_m)[0] / look.size_px
    return bool(np.hypot(*ground_m) < reach_m(camera) and (np.abs(shares - 0.5) < 0.5 - _EDGE_SHARE).all())


class _Frame:
    """A look's located sightings, in metres from the first."""

    def __init__(self, look: Look, fixes: Sequence[Fix], scores: Points) -> None:
        self._time, self._origin, self.scores = look.time, fixes[0].position, scores
        self._points_m = self._to_metres([fix.position for fix in fixes])
        self._noise_m2 = np.array([fix.noise_m**2 for fix in fixes])
        self._bias_m2 = np.array([fix.bias_m**2 for fix in fixes])

    def own_density(self, track: Track) -> Points:
        """Of each sighting, if it continues a track with the same bias."""
        offsets_m = self._points_m - self._to_metres([track.position])
        arguments = offsets_m, self._noise_m2, self._time
        return track.still_density(*arguments) + track.moving_density(*arguments)

    def other_densities(self, tracks: Sequence[Track], own: Sequence[Track]) -> Points:
        """Of each sighting (rows), if it is the person of each track (columns) by one other drone."""
        theirs_m = self._to_metres([track.position for track in tracks])
        ours_m, our_weights = self._landmarks(own)
        their_weights = np.array([min(track.strength, 1.0) * (1 - track.moving) for track in tracks])
        bias_m = np.sqrt(np.median(self._bias_m2) + np.median([track.bias_m**2 for track in tracks]))
        # Compass errors turn one drone's view against another's, which an offset cannot express.
        noise_m = np.sqrt(np.median(self._noise_m2) + np.median([t.variance_m2 for t in tracks]) + 0.25)
        aligned = pair_densities(ours_m, our_weights, theirs_m, their_weights, bias_m, noise_m)
        densities = np.empty((len(self._points_m), len(tracks)))
        for column, track in enumerate(tracks):
            arguments = self._points_m - theirs_m[column], self._bias_m2 + track.bias_m**2, self._time
            densities[:, column] = (
                (1 - _OFFSET_WRONG_CHANCE) * (1 - track.moving) * aligned[: len(densities), column]
                + _OFFSET_WRONG_CHANCE * track.still_density(*arguments)
                + track.moving_density(*arguments)
            )
        return densities

    def _landmarks(self, own: Sequence[Track]) -> tuple[Points, Points]:
        """The sightings, then this drone's strongest recent tracks that none of them repeats."""
        own = sorted(own, key=lambda track: -track.strength)[:_MAX_OFFSET_POINTS]
        own_m = self._to_metres([track.position for track in own])
        apart = (np.linalg.norm(own_m[:, None] - self._points_m, axis=-1) > 1.0).all(1)
        weights = np.array([min(track.strength, 1.0) * (1 - track.moving) for track in own])
        return np.vstack([self._points_m, own_m[apart]]), np.concatenate([self.scores, weights[apart]])

    def _to_metres(self, positions: Sequence[Position]) -> Points:
        return np.array([position_to_offset(self._origin, each) for each in positions]).reshape(-1, 2)
