"""Merges looks into incidents, each look once and all of it or none."""

from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter
from redis.client import Pipeline

from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.incidents import keys
from skysweep.incidents.following import Follower, carry, follow, match_unlocated
from skysweep.incidents.incident import Incident
from skysweep.incidents.looks import Look, Sighting
from skysweep.incidents.matching import in_view, match_located
from skysweep.incidents.store import Store, queue_drone, queue_incident
from skysweep.settings import SearchSettings

_FOLLOWERS = TypeAdapter(list[Follower])
_MARGIN_M = 10.0
_WALKED_M = 150.0
"""How far from their last sighting someone on the move is looked for."""

_Changes = list[tuple[Incident, bytes | None]]
"""Incidents to write, each with its new picture if it has one."""


class _Region(NamedTuple):
    centre: Position
    radius_m: float


class Merger:
    """Any number may share a store: a merge starts again if another changed the same ground meanwhile."""

    def __init__(self, store: Store, settings: SearchSettings) -> None:
        self._store, self._settings = store, settings

    def merge(self, look: Look) -> None:
        """Count a look in, unless this frame of this drone's recording has been counted before."""
        region = _region(look)
        cells = keys.cells(region.centre, region.radius_m + _WALKED_M) if region else []
        looks_key, frame = keys.looks(look.recording), round(look.video_time_s * 1000)

        def attempt(pipe: Pipeline) -> None:
            drone = self._store.drone(look.recording.drone)
            drone.hear()
            pipe.multi()
            if not self._store.redis.sismember(looks_key, frame):
                drone.add(look)
                changes = (self._located(look, region) if region else []) + self._unlocated(look, pipe)
                for incident, picture in changes:
                    queue_incident(pipe, incident, picture)
                for cell in cells if changes else []:
                    pipe.incr(cell)
                pipe.sadd(looks_key, frame)
            queue_drone(pipe, drone)

        self._store.redis.transaction(attempt, looks_key, *cells)

    def _located(self, look: Look, region: _Region) -> _Changes:
        candidates = self._store.incidents_near(*region, moving_radius_m=region.radius_m + _WALKED_M)
        sightings = [sighting for sighting in look.sightings if sighting.fix]
        fixes = [sighting.fix for sighting in sightings if sighting.fix]
        pairs = match_located(look, fixes, [sighting.score for sighting in sightings], candidates)
        changes = self._count(look, sightings, {row: candidates[column] for row, column in pairs.items()})
        matched = set(pairs.values())
        for incident in in_view(
            look, [each for column, each in enumerate(candidates) if column not in matched]
        ):
            incident.misses += 1
            changes.append((incident, None))
        return changes

    def _unlocated(self, look: Look, pipe: Pipeline) -> _Changes:
        key = keys.followers(look.recording)
        sightings = [sighting for sighting in look.sightings if sighting.fix is None]
        stored = self._store.redis.get(key)
        if not sightings and stored is None:
            return []
        followers = carry(_FOLLOWERS.validate_json(stored or "[]"), look)
        pairs = match_unlocated(look, sightings, followers)
        known = self._store.incidents([followers[column].incident for column in pairs.values()])
        changes = self._count(look, sightings, dict(zip(pairs, known, strict=True)))
        for row, (sighting, (incident, _)) in enumerate(zip(sightings, changes, strict=True)):
            if row in pairs:
                followers[pairs[row]] = follow(look, sighting, incident.id, followers[pairs[row]])
            else:
                followers.append(follow(look, sighting, incident.id, None))
        if followers:
            pipe.set(key, _FOLLOWERS.dump_json(followers))
        else:
            pipe.delete(key)
        return changes

    def _count(self, look: Look, sightings: list[Sighting], matched: dict[int, Incident]) -> _Changes:
        """Add each sighting to its matched incident or to a new one; a change for each, in order."""
        new = len(sightings) - len(matched)
        next_id = self._store.redis.incrby(keys.LAST_ID, new) - new + 1 if new else 0
        changes: _Changes = []
        for row, sighting in enumerate(sightings):
            if (incident := matched.get(row)) is None:
                incident = Incident(id=next_id, first_seen=look.time, last_seen=look.time)
                next_id += 1
            best = incident.add(look, sighting, self._settings.alert_confidence)
            changes.append((incident, sighting.picture if best else None))
        return changes


def _region(look: Look) -> _Region | None:
    """A circle round every incident that the look could have seen, with room for the drones' biases."""
    fixes = [sighting.fix for sighting in look.sightings if sighting.fix]
    places = [*look.whereabouts.footprint, *(fix.position for fix in fixes)]
    if not places:
        return None
    places_m = np.array([position_to_offset(places[0], place) for place in places])
    centre_m = (places_m.min(0) + places_m.max(0)) / 2
    margin_m = _MARGIN_M + 4 * max((fix.bias_m for fix in fixes), default=0)
    radius_m = float(np.linalg.norm(places_m - centre_m, axis=1).max()) + min(margin_m, _WALKED_M)
    return _Region(offset_to_position(places[0], *centre_m), radius_m)
