"""Merges looks into incidents, each look once and all of it or none."""

from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter
from redis.client import Pipeline

from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.incidents import keys
from skysweep.incidents.following import Follower
from skysweep.incidents.looks import Look
from skysweep.incidents.merging import Merge
from skysweep.incidents.store import Store, queue_drone, queue_merge
from skysweep.settings.search import SearchSettings

_FOLLOWERS = TypeAdapter(list[Follower])
_MARGIN_M = 10.0
_WALKED_M = 150.0
"""How far from their last sighting someone on the move is looked for."""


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
                self._queue_changes(pipe, look, region, cells)
                pipe.sadd(looks_key, frame)
            queue_drone(pipe, drone)

        self._store.redis.transaction(attempt, looks_key, *cells)

    def _queue_changes(self, pipe: Pipeline, look: Look, region: _Region | None, cells: list[str]) -> None:
        redis, followers_key = self._store.redis, keys.followers(look.recording)
        merge = Merge(look, self._settings.alert_confidence, lambda: int(redis.incr(keys.LAST_ID)))
        if region:
            merge.located(self._store.incidents_near(*region, moving_radius_m=region.radius_m + _WALKED_M))
        stored = redis.get(followers_key)
        if followers := merge.unlocated(_FOLLOWERS.validate_json(stored or "[]"), self._store.incidents):
            pipe.set(followers_key, _FOLLOWERS.dump_json(followers))
        elif stored:
            pipe.delete(followers_key)
        merge.finish()
        queue_merge(pipe, merge)
        for cell in cells if merge.changed else []:
            pipe.incr(cell)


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
