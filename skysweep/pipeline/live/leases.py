"""Which ingest actor reads which partitions. All actors work out the same plan, so none is in charge."""

import os
import secrets
import socket
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from skysweep.core.errors import ServiceError
from skysweep.footage.transport.log import PARTITIONS, partition_of
from skysweep.search.store.transaction import Transaction, transact

LEASE_S = 6.0
"""An actor that shows no sign of life for this long loses its partitions."""

OWNERS = "skysweep:server:owners"
_ACTORS = "skysweep:server:actors"
_ACTIVITY = "skysweep:server:activity"
_ACTIVE_S = 10.0
_CRASHES = "skysweep:server:crashes"
_CRASHES_KEPT_S = 1800


class Actor(msgspec.Struct):
    """What an ingest actor says of itself."""

    id: str
    """New at each start, unlike the index."""
    index: int
    host: str
    pid: int
    seen_at: float = 0.0
    """By Redis's clock."""
    busy: float = 0.0
    """The share of its time that it has lately spent on video."""
    live_busy: float = 0.0
    drones: int = 0
    deferring: int = 0
    """How many of its live drones are being passed over."""
    unread_s: float = 0.0
    """How far behind the log its reading is."""
    bytes_s: float = 0.0
    """The rate at which video reaches its partitions."""
    working: bool = True
    problem: str | None = None
    working_on: str = ""
    """Names the chunk in hand. It is only kept exact after some actor has died, since that costs a write."""


def actors(redis: Any) -> list[Actor]:
    """Those that are alive, by index."""
    now, reports = _reports(redis)
    return sorted((each for each in reports if now - each.seen_at < LEASE_S), key=lambda each: each.index)


def owners(redis: Any) -> dict[int, Actor]:
    """By partition, where its actor is at work."""
    working = {each.id.encode(): each for each in actors(redis) if each.working}
    return {int(part): working[owner] for part, owner in redis.hgetall(OWNERS).items() if owner in working}


def unowned_partitions(redis: Any) -> int:
    """0 when every drone has an actor."""
    return PARTITIONS - len(owners(redis))


def owner_of(redis: Any, drone: str) -> Actor | None:
    return owners(redis).get(partition_of(drone))


def balance(before: Mapping[int, str], alive: Collection[str], drones: Mapping[int, int]) -> dict[int, str]:
    """An actor for each partition. One moves only if that evens out the `drones` that are sending."""
    after = {part: owner for part, owner in before.items() if owner in alive}
    active = {part: count for part, count in drones.items() if count}
    # Quiet partitions are spread too, since new drones will come to them.
    for weights in (active, {part: 1 for part in range(PARTITIONS) if part not in active}):
        loads = {one: sum(weights.get(p, 0) for p in after if after[p] == one) for one in sorted(alive)}
        while loads:
            least = min(loads, key=loads.__getitem__)
            free = [(weight, part) for part, weight in weights.items() if part not in after]
            gains = [
                (weight * (loads[after[part]] - loads[least] - weight), part)
                for part, weight in weights.items()
                if part in after
            ]
            gain, part = max(free or gains, default=(0, 0))
            if gain <= 0:
                break
            if part in after:
                loads[after[part]] -= weights[part]
            after[part] = least
            loads[least] += weights[part]
    return after


class Leases:
    """One actor's part in the plan."""

    def __init__(self, redis: Any, index: int) -> None:
        self._redis = redis
        self.actor = Actor(secrets.token_hex(6), index, socket.gethostname(), os.getpid())
        self._beat_at = time.monotonic()
        self._lapsed, self._writing = False, threading.Lock()
        self.crashes: Counter[str] = Counter()
        """How many actors have lately died on each chunk; "" counts those whose chunk is unknown."""

    @contextmanager
    def working_on(self, chunk: str) -> Iterator[None]:
        """If the actor dies in this block, the chunk so named is suspected."""
        self.actor.working_on = chunk
        try:
            if self.crashes:
                self.beat()
            yield
        finally:
            self.actor.working_on = ""

    def beat(self) -> None:
        """Show a sign of life. Another thread may call this."""
        started = time.monotonic()
        self.actor.seen_at = redis_time(self._redis)
        with self._writing:  # An older record must not overwrite the name of the chunk.
            self._redis.hset(_ACTORS, self.actor.id, msgspec.json.encode(self.actor))
        self._lapsed |= self.actor.working and time.monotonic() - self._beat_at > LEASE_S
        self._beat_at = started

    def check(self) -> None:
        """Raise `ServiceError` if others may have taken this actor's work."""
        if self._lapsed or time.monotonic() - self._beat_at > LEASE_S:
            raise ServiceError("its leases ran out")

    def join(self) -> None:
        """Offer to work, having none in hand."""
        self.actor.working = True
        self.beat()
        self._lapsed = False

    def renew(self, drones: Mapping[int, int] | None = None) -> set[int]:
        """Its partitions, given how many drones send to each. Commit first: some may be handed on."""
        self.beat()
        now, reports = _reports(self._redis)
        alive = {each.id for each in reports if each.working and now - each.seen_at < LEASE_S}
        with self._redis.pipeline(transaction=False) as pipe:
            if drones:
                pipe.hset(_ACTIVITY, mapping={part: f"{count} {now}" for part, count in drones.items()})
            for each in reports:
                if now - each.seen_at > LEASE_S:
                    pipe.hdel(_ACTORS, each.id)
                    pipe.hset(_CRASHES, each.id, each.working_on).expire(_CRASHES, _CRASHES_KEPT_S)
            crashes, reported = pipe.hvals(_CRASHES).hgetall(_ACTIVITY).execute()[-2:]
        self.crashes = Counter(each.decode() for each in crashes)
        activity = {int(part): each.split() for part, each in reported.items()}
        active = {part: int(count) for part, (count, at) in activity.items() if now - float(at) < _ACTIVE_S}

        def attempt(transaction: Transaction) -> set[int]:
            held = dict(enumerate(read_owners(transaction)))
            for part, owner in balance(held, alive, active).items():
                if owner != held[part] and (held[part] == self.actor.id or held[part] not in alive):
                    transaction.pipe.hset(OWNERS, str(part), owner)
                    held[part] = owner
            return {part for part, owner in held.items() if owner == self.actor.id}

        return transact(self._redis, attempt)

    def leave(self) -> None:
        """Free its partitions at once."""
        self._redis.hdel(_ACTORS, self.actor.id)


def read_owners(transaction: Transaction) -> list[str]:
    """The id of each partition's actor, alive or not."""
    (ids,) = transaction.read(("HMGET", OWNERS, *range(PARTITIONS)))
    return [each.decode() if each else "" for each in ids]


def redis_time(redis: Any) -> float:
    """The one clock that all actors share."""
    seconds, microseconds = redis.time()
    return float(seconds + microseconds / 1e6)


def _reports(redis: Any) -> tuple[float, list[Actor]]:
    return redis_time(redis), [msgspec.json.decode(each, type=Actor) for each in redis.hvals(_ACTORS)]
