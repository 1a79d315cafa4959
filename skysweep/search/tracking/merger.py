"""Merges looks into incidents, each look once and all of it or none."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from skysweep.core.errors import MissingError
from skysweep.core.settings.search import SearchSettings
from skysweep.geo.earth import Position
from skysweep.geo.plane import Plane
from skysweep.search.coverage.sweep import queue_sweep
from skysweep.search.incidents.examination import GLIMPSES_KEPT_S
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import Look
from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.drones import decode_drone, queue_drone
from skysweep.search.store.editions import decode_edition
from skysweep.search.store.store import Store, new_id, queue_merge, read_incident
from skysweep.search.store.transaction import NEAR, Command, Transaction, transact
from skysweep.search.tracking.following import PixelTrack
from skysweep.search.tracking.merging import Merge
from skysweep.search.tracking.replacing import replace_earlier_runs

_FOLLOWERS = msgspec.json.Decoder(list[PixelTrack])
_FOLLOWED_S = 7 * 24 * 3600
_MARGIN_M = 10.0
_WALKED_M = 150.0
"""How far from their last sighting someone on the move is looked for."""


class _Region(NamedTuple):
    centre: Position
    radius_m: float


class Merger:
    """Any number may share a store: a merge starts again if what it read has changed meanwhile."""

    def __init__(
        self, store: Store, settings: SearchSettings, glimpses_kept_s: int | None = GLIMPSES_KEPT_S
    ) -> None:
        """With no time for the glimpses, they stay until `Examiner.finish`."""
        self._store, self._settings, self._glimpses_kept_s = store, settings, glimpses_kept_s

    def merge(self, look: Look) -> None:
        """Count a look in, unless this frame of this drone's recording has been counted before."""
        looks_key, followers_key = (
            keys.looks(look.recording, look.video_time_s),
            keys.followers(look.recording, look.lane),
        )
        frame = round(look.video_time_s * 1000)
        reads: list[Command] = [
            ("HGET", keys.DRONES, look.recording.drone),
            ("SISMEMBER", looks_key, frame),
            ("GET", followers_key),
            ("HGET", keys.EDITIONS, keys.recording_field(look.recording.id, look.recording.drone)),
        ]
        if region := _region(look):
            (latitude, longitude), radius_m = region
            circles = keys.GEO, radius_m, keys.GEO_MOVING, radius_m + _WALKED_M
            reads.append((NEAR, keys.INCIDENTS, longitude, latitude, *circles))
        taken: list[int] = []

        def attempt(transaction: Transaction) -> None:
            pipe = transaction.pipe
            record, counted, stored, stored_edition, *near = transaction.read(*reads)
            edition = decode_edition(stored_edition)
            if not counted and (edition is None or edition.name == look.recording.edition):
                drone = decode_drone(look.recording.drone, record)
                drone.add(look)
                merge = Merge(look, self._settings.alert_confidence, _numbers(transaction, taken).__next__)
                loaded = {each.id: each for each in map(Incident.decode, near[0] if near else [])}
                if near:
                    merge.located(list(loaded.values()))
                followers = _FOLLOWERS.decode(stored) if stored else []
                if followers := merge.unlocated(followers, lambda some: _homes(transaction, some, loaded)):
                    pipe.set(followers_key, encode(followers), ex=_FOLLOWED_S)
                elif stored:
                    pipe.delete(followers_key)
                for home in replace_earlier_runs(merge, partial(_home, transaction, loaded)):
                    if unlocated := [run.key for run in home.runs if run.track is None]:
                        pipe.hset(keys.HOMES, mapping=dict.fromkeys(unlocated, home.id))
                merge.finish()
                queue_merge(pipe, merge, self._glimpses_kept_s)
                queue_sweep(pipe, look)
                pipe.sadd(looks_key, frame)
                queue_drone(pipe, drone)

        transact(self._store.redis, attempt)


def _numbers(transaction: Transaction, taken: list[int]) -> Iterator[int]:
    """New ids. A second attempt reuses those that the first had `taken`, so that radio numbers stay short."""
    yield from taken
    while True:
        taken.append(new_id(transaction))
        yield taken[-1]


def _homes(
    transaction: Transaction, followers: list[PixelTrack], loaded: dict[int, Incident]
) -> list[Incident | None]:
    """The incident that holds each follower's run, wherever a coordinator has put it."""
    if not followers:
        return []
    (moved,) = transaction.read(("HMGET", keys.HOMES, *(each.run for each in followers)))
    ids = [int(home or each.incident) for home, each in zip(moved, followers, strict=True)]
    (records,) = transaction.read(("HMGET", keys.INCIDENTS, *ids))
    return [
        loaded.setdefault(id, Incident.decode(each)) if each else None
        for id, each in zip(ids, records, strict=True)
    ]


def _home(transaction: Transaction, loaded: dict[int, Incident], number: int, run: str) -> Incident | None:
    """The incident that holds a run, which was in `number` when its file's new edition began."""
    if holders := [each for each in loaded.values() if any(held.key == run for held in each.runs)]:
        return holders[0]
    (moved,) = transaction.read(("HGET", keys.HOMES, run))
    try:
        stored = read_incident(transaction, int(moved or number))
    except MissingError:
        return None
    return loaded.setdefault(stored.id, stored)


def _region(look: Look) -> _Region | None:
    """A circle round every incident that the look could have seen, with room for the drones' biases."""
    fixes = [sighting.fix for sighting in look.sightings if sighting.fix]
    places = [*look.location.footprint, *(fix.position for fix in fixes)]
    if not places:
        return None
    plane = Plane(places[0])
    places_m = [plane.point(place) for place in places]
    easts_m, norths_m = [each.real for each in places_m], [each.imag for each in places_m]
    centre_m = complex(min(easts_m) + max(easts_m), min(norths_m) + max(norths_m)) / 2
    margin_m = _MARGIN_M + 4 * max((fix.bias_m for fix in fixes), default=0)
    radius_m = max(abs(each - centre_m) for each in places_m) + min(margin_m, _WALKED_M)
    return _Region(plane.position(centre_m), radius_m)
