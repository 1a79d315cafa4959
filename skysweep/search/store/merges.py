"""The transaction in which one look is merged: one round trip to read, and one to write."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from skysweep.core.errors import MissingError
from skysweep.geo.earth import Position
from skysweep.search.incidents.drone import Drone
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import Look
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.track import PixelTrack
from skysweep.search.store import incidents, keys
from skysweep.search.store.coverage import queue_sweep
from skysweep.search.store.drones import decode_drone, queue_drone
from skysweep.search.store.editions import decode_edition
from skysweep.search.store.section import Batch, StoreSection, queue_commands
from skysweep.search.store.transaction import NEAR, Command, Transaction, transact

_PIXEL_TRACKS = msgspec.json.Decoder(list[PixelTrack])
_PIXEL_TRACKS_KEPT_S = 7 * 24 * 3600


class Neighbourhood(NamedTuple):
    centre: Position
    radius_m: float
    moving_radius_m: float
    """The wider radius for people who were on the move."""


@dataclass(kw_only=True)
class Changes:
    """What one look has done to the incidents."""

    changed: dict[int, Incident] = field(default_factory=dict)
    """The incidents whose runs or sightings changed."""
    missed: list[Incident] = field(default_factory=list)
    """The incidents that were in view, and were not seen."""
    carried: dict[int, Incident] = field(default_factory=dict)
    """The incidents whose tracks only moved with the ground, which needs no event."""
    merged: dict[int, int] = field(default_factory=dict)
    """Incidents that turned out to be other ones, and those others."""
    pictures: dict[str, bytes | None] = field(default_factory=dict)
    """Each run's new best picture, or None to delete it."""
    glimpses: dict[tuple[str, int], bytes] = field(default_factory=dict)
    """Pictures to keep for a while, by run and slot."""


class MergeTransaction:
    """One attempt at merging a look."""

    def __init__(self, transaction: Transaction, drone: Drone, tracks: bytes, nearby: list[bytes]) -> None:
        self._transaction, self._had_tracks = transaction, bool(tracks)
        self.drone = drone
        self.pixel_tracks = _PIXEL_TRACKS.decode(tracks) if tracks else []
        self.nearby = list(map(Incident.decode, nearby))
        # An incident that is read twice must be one object, or one copy's changes would be lost.
        self._loaded = {each.id: each for each in self.nearby}

    def homes(self, tracks: list[PixelTrack]) -> list[Incident | None]:
        """Find the incident that holds each track's run, wherever a coordinator has put it."""
        if not tracks:
            return []
        (moved,) = self._transaction.read(("HMGET", keys.HOMES, *(each.run for each in tracks)))
        ids = [int(home or each.incident) for home, each in zip(moved, tracks, strict=True)]
        (records,) = self._transaction.read(("HMGET", keys.INCIDENTS, *ids))
        return [
            self._loaded.setdefault(id, Incident.decode(each)) if each else None
            for id, each in zip(ids, records, strict=True)
        ]

    def home(self, number: int, run: str) -> Incident | None:
        """Find the incident that holds a run, which was in `number` when its file's new edition began."""
        for incident in self._loaded.values():
            if any(each.key == run for each in incident.runs):
                return incident
        (moved,) = self._transaction.read(("HGET", keys.HOMES, run))
        try:
            stored = incidents.read_incident(self._transaction, int(moved or number))
        except MissingError:
            return None
        return self._loaded.setdefault(stored.id, stored)

    def save_homes(self, incident: Incident) -> None:
        incidents.queue_homes(self._transaction.pipe, incident)

    def save(self, look: Look, changes: Changes, glimpses_kept_s: int | None) -> None:
        """Write the changes, with the look's coverage and the `drone` and `pixel_tracks` as they now are."""
        batch, tracks_key = self._transaction.pipe, keys.pixel_tracks(look.recording, look.session)
        if self.pixel_tracks:
            batch.set(tracks_key, encode(self.pixel_tracks), ex=_PIXEL_TRACKS_KEPT_S)
        elif self._had_tracks:
            batch.delete(tracks_key)
        queue_changes(batch, changes, glimpses_kept_s)
        queue_sweep(batch, look)
        queue_drone(batch, self.drone)


class MergeStore(StoreSection):
    def once(
        self, look: Look, near: Neighbourhood | None, merge: Callable[[MergeTransaction, Iterator[int]], None]
    ) -> None:
        """Call `merge` until its writes commit, unless the frame is merged already or its edition replaced.

        `merge` is also given the numbers for any new incidents.
        """
        recording, frame_ms = look.recording, round(look.video_time_s * 1000)
        looks_key = keys.looks(recording, look.video_time_s)
        reads: list[Command] = [
            ("SISMEMBER", looks_key, frame_ms),
            ("HGET", keys.EDITIONS, keys.recording_field(recording.id, recording.drone)),
            ("HGET", keys.DRONES, recording.drone),
            ("GET", keys.pixel_tracks(recording, look.session)),
        ]
        if near:
            circles = keys.GEO, near.radius_m, keys.GEO_MOVING, near.moving_radius_m
            reads.append((NEAR, keys.INCIDENTS, near.centre.longitude, near.centre.latitude, *circles))
        taken: list[int] = []

        def attempt(transaction: Transaction) -> None:
            is_merged, stored_edition, stored_drone, tracks, *nearby = transaction.read(*reads)
            edition = decode_edition(stored_edition)
            if not is_merged and (edition is None or edition.name == recording.edition):
                drone = decode_drone(recording.drone, stored_drone)
                stored = MergeTransaction(transaction, drone, tracks, nearby[0] if near else [])
                merge(stored, _new_ids(transaction, taken))
                transaction.pipe.sadd(looks_key, frame_ms)

        transact(self._redis, attempt)


def queue_changes(batch: Batch, changes: Changes, glimpses_kept_s: int | None) -> None:
    for run, jpeg in changes.pictures.items():
        queue_commands(
            batch, ("HDEL", keys.PICTURES, run) if jpeg is None else ("HSET", keys.PICTURES, run, jpeg)
        )
    expiry = ("EX", glimpses_kept_s) if glimpses_kept_s else ()
    queue_commands(
        batch, *(("SET", keys.glimpse(*at), jpeg, *expiry) for at, jpeg in changes.glimpses.items())
    )
    changed, published = list(changes.changed.values()), {each.id: each for each in changes.missed}
    published |= changes.changed
    stored = [each for each in (changes.carried | published).values() if each.runs]
    incidents.queue_examinations(batch, changed)
    incidents.queue_records(batch, stored, list(published.values()))
    incidents.queue_places(batch, changed)
    for gone, into in changes.merged.items():
        incidents.queue_removal(batch, gone, into)


def _new_ids(transaction: Transaction, taken: list[int]) -> Iterator[int]:
    """A second attempt reuses the ids that the first had `taken`, so that radio numbers stay short."""
    yield from taken
    while True:
        taken.append(incidents.new_id(transaction))
        yield taken[-1]
