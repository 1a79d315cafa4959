"""Reads an operation from Redis, and queues writes to it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from redis import Redis
from redis.client import Pipeline

from skysweep.core.errors import MissingError, ServiceError
from skysweep.core.redis_client import redis_errors
from skysweep.geo.earth import Position, wrap_deg
from skysweep.search.incidents.drone import Drone
from skysweep.search.incidents.examination import requests
from skysweep.search.incidents.feature import feature_rank, to_feature
from skysweep.search.incidents.incident import Incident, rank
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.track import SEEMS_TO_MOVE
from skysweep.search.store import keys
from skysweep.search.store.backlog import BacklogStore
from skysweep.search.store.drones import decode_drone, queue_drone
from skysweep.search.store.editions import EditionStore
from skysweep.search.store.events import queue_event
from skysweep.search.store.leases import LeaseStore
from skysweep.search.store.progress import ProgressStore
from skysweep.search.store.section import Batch
from skysweep.search.store.stats import StatsStore
from skysweep.search.store.transaction import Command, Transaction, transact
from skysweep.search.store.tritons import TritonStore
from skysweep.search.tracking.merging import Merge


class Store:
    """The incidents and drones of one operation."""

    def __init__(self, redis: Redis) -> None:
        self.redis: Any = redis  # redis-py types each reply as possibly awaitable.
        self.backlog, self.leases, self.progress = (
            BacklogStore(redis),
            LeaseStore(redis),
            ProgressStore(redis),
        )
        self.editions, self.stats, self.tritons = EditionStore(redis), StatsStore(redis), TritonStore(redis)

    def errors(self) -> AbstractContextManager[None]:
        """Turns a `StoreError` in the block into a `ServiceError` that names the server."""
        return redis_errors(self.redis)

    @contextmanager
    def batch(self, atomic: bool = True) -> Iterator[Batch]:
        """What the block queues is sent in one round trip at its end."""
        with self.redis.pipeline(transaction=atomic) as batch:
            yield batch
            batch.execute()

    def clear(self) -> None:
        """Empty a scratch store, such as that of a scan."""
        self.redis.flushdb()
        self.check_format()

    def check_format(self) -> None:
        """Mark an empty store with the format version, and refuse one that a later release wrote."""
        self.redis.set(keys.FORMAT, keys.FORMAT_VERSION, nx=True)
        if (version := int(self.redis.get(keys.FORMAT))) != keys.FORMAT_VERSION:
            raise ServiceError(
                f"the stored operation has format version {version}, and this Skysweep reads "
                f"{keys.FORMAT_VERSION}: upgrade Skysweep"
            )

    def refresh_features(self) -> None:
        """Give the features that an earlier release stored the properties that it lacked."""
        stale = [
            id
            for id, text in self.redis.hscan_iter(keys.FEATURES, count=2000)
            if b'"other_positions":' not in text
        ]

        def rewrite(ids: list[bytes], transaction: Transaction) -> None:
            for incident in map(
                Incident.decode, filter(None, *transaction.read(("HMGET", keys.INCIDENTS, *ids)))
            ):
                _queue(transaction.pipe, ("HSET", keys.FEATURES, incident.id, encode(to_feature(incident))))

        for at in range(0, len(stale), 500):
            transact(self.redis, partial(rewrite, stale[at : at + 500]))

    def incidents(self, ids: Sequence[int] | None = None) -> list[Incident]:
        """Those with the given ids, or all."""
        if ids is None:
            records = self.redis.hvals(keys.INCIDENTS)
        else:
            records = self.redis.hmget(keys.INCIDENTS, ids) if ids else []
        return [Incident.decode(record) for record in records if record is not None]

    def incident(self, number: int) -> Incident:
        """The incident with this radio number, or the one that it was merged into."""
        return transact(self.redis, lambda transaction: read_incident(transaction, number))

    def features(self, ids: Sequence[int]) -> list[bytes]:
        """Those that still exist, each as GeoJSON text."""
        return [each for each in self.redis.hmget(keys.FEATURES, ids) if each] if ids else []

    def alert_ids(self, most: int = -1) -> list[int]:
        """Strongest first."""
        return list(map(int, self.redis.zrangebyscore(keys.RANKS, "-inf", rank(0, False, 1.0), 0, most)))

    def reviewed_ids(self) -> list[int]:
        """Those that a person has edited, oldest first. All others have the status `new`."""
        return sorted(map(int, self.redis.smembers(keys.REVIEWED)))

    def confirmed_ids(self) -> list[int]:
        """Those that are confirmed, assigned or rescued, oldest first."""
        return sorted(map(int, self.redis.smembers(keys.CONFIRMED)))

    def drones(self) -> list[Drone]:
        return [decode_drone("", record) for _, record in sorted(self.redis.hgetall(keys.DRONES).items())]

    def drone(self, drone: str) -> Drone:
        """The drone's record, or a blank one."""
        return decode_drone(drone, self.redis.hget(keys.DRONES, drone))

    def update_drone(self, drone: str, change: Callable[[Drone], None]) -> None:
        """`change` is called again if another actor wrote the drone meanwhile."""

        def attempt(transaction: Transaction) -> None:
            record = decode_drone(drone, *transaction.read(("HGET", keys.DRONES, drone)))
            change(record)
            queue_drone(transaction.pipe, record)

        transact(self.redis, attempt)


def new_id(transaction: Transaction) -> int:
    """Taken outside the transaction, or every new incident would conflict with every other."""
    return int(transaction.call("INCR", keys.LAST_ID))


def index_point(position: Position) -> tuple[float, float]:
    """Longitude and latitude for a geo-index. Redis accepts a longitude of 180, but misplaces it."""
    return wrap_deg(float(position.longitude)), float(position.latitude)


def read_incident(transaction: Transaction, number: int) -> Incident:
    """Follows merges from `number` to the incident that exists."""
    into: Any = number
    while into is not False:
        record, into = transaction.read(
            ("HGET", keys.INCIDENTS, str(int(into))), ("HGET", keys.MERGED, str(int(into)))
        )
        if record:
            return Incident.decode(record)
    raise MissingError(f"there is no incident {number}")


def queue_merge(pipe: Pipeline, merge: Merge, glimpses_kept_s: int | None) -> None:
    """Add the writing of a look's incidents, pictures, index entries and events to a transaction."""
    for key, picture in merge.pictures.items():
        _queue(
            pipe, ("HDEL", keys.PICTURES, key) if picture is None else ("HSET", keys.PICTURES, key, picture)
        )
    expiry = ("EX", glimpses_kept_s) if glimpses_kept_s else ()
    _queue(pipe, *(("SET", key, picture, *expiry) for key, picture in merge.glimpses.items()))
    _queue(pipe, *requests(list(merge.changed.values())))
    shown = {each.id: each for each in merge.missed} | merge.changed
    _queue_records(
        pipe, [each for each in (merge.carried | shown).values() if each.runs], list(shown.values())
    )
    _queue_places(pipe, list(merge.changed.values()))
    for gone, into in merge.merged.items():
        queue_removal(pipe, gone, into)


def queue_incidents(pipe: Pipeline, incidents: Sequence[Incident]) -> None:
    """Add the writing of edited incidents, with their index entries and events, to a transaction."""
    for incident in incidents:
        _queue(
            pipe,
            ("SADD", keys.REVIEWED, incident.id),
            ("SREM" if incident.status in ("new", "dismissed") else "SADD", keys.CONFIRMED, incident.id),
            # An undo may have taken its position away.
            *(("ZREM", index, incident.id) for index in (keys.PLACES, keys.GEO)),
        )
    _queue_records(pipe, incidents, incidents)
    _queue_places(pipe, incidents)
    _queue(pipe, *requests(incidents))


def queue_examined(pipe: Pipeline, incident: Incident) -> None:
    """Add the writing of an incident that a closer look has changed, but not moved, to a transaction."""
    _queue_records(pipe, [incident], [incident])


def queue_removal(pipe: Pipeline, gone: int, into: int) -> None:
    """Leave only a pointer from an incident's number to the one that has its runs."""
    _queue(
        pipe,
        *(("HDEL", table, gone) for table in (keys.INCIDENTS, keys.FEATURES)),
        *(("ZREM", index, gone) for index in (keys.GEO, keys.GEO_MOVING, keys.PLACES, keys.RANKS)),
        *(("SREM", index, gone) for index in (keys.REVIEWED, keys.CONFIRMED)),
        ("HSET", keys.MERGED, gone, into),
    )
    queue_event(pipe, "merged", {"id": gone, "into": into})


def _queue_records(pipe: Pipeline, stored: Sequence[Incident], shown: Sequence[Incident]) -> None:
    """Each feature is written out once, here, so that queries and events only copy text."""
    features: list[int | bytes] = []
    ranks: list[float] = []
    for incident in shown:
        incident.revision += 1
        feature = to_feature(incident)
        features += incident.id, (text := encode(feature))
        ranks += feature_rank(feature), incident.id
        queue_event(pipe, "incident", text)
    _queue_all(pipe, "HSET", keys.INCIDENTS, [part for each in stored for part in (each.id, each.encode())])
    _queue_all(pipe, "HSET", keys.FEATURES, features)
    _queue_all(pipe, "ZADD", keys.RANKS, ranks)


def _queue_places(pipe: Pipeline, incidents: Sequence[Incident]) -> None:
    shown: list[float] = []
    seen: list[float] = []
    moving: list[float] = []
    still: list[int] = []
    for incident in incidents:
        if incident.place:
            shown += *index_point(incident.place.position), incident.id
        tracks = [run.track for run in incident.runs if run.track]
        # A coarse position would match everyone near, so only tracks are indexed for merging.
        entry = (
            (*index_point(incident.measured.position), incident.id) if tracks and incident.measured else ()
        )
        seen += entry
        if any(track.moving > SEEMS_TO_MOVE for track in tracks):
            moving += entry
        else:
            still.append(incident.id)
    _queue_all(pipe, "GEOADD", keys.PLACES, shown)
    _queue_all(pipe, "GEOADD", keys.GEO, seen)
    _queue_all(pipe, "GEOADD", keys.GEO_MOVING, moving)
    _queue_all(pipe, "ZREM", keys.GEO_MOVING, still)


def _queue_all(pipe: Pipeline, verb: str, key: str, arguments: Sequence[object]) -> None:
    step = 3000  # Whole pairs and triples, and well within what Lua can unpack.
    _queue(pipe, *((verb, key, *arguments[at : at + step]) for at in range(0, len(arguments), step)))


def _queue(pipe: Any, *commands: Command) -> None:
    for command in commands:
        pipe.execute_command(*command)
