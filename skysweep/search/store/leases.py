"""Which ingest actors are alive, and which partitions of the packet log each one holds."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec

from skysweep.footage.transport.log import PARTITIONS, partition_of
from skysweep.search.store import keys
from skysweep.search.store.section import StoreSection
from skysweep.search.store.transaction import Transaction, transact

LEASE_S = 6.0
"""An actor that shows no sign of life for this long loses its partitions."""

_ACTIVE_S = 10.0
"""A partition counts as quiet once its actor has reported no drone in it for this long."""
_CRASHES_KEPT_S = 1800


class Actor(msgspec.Struct):
    """What an ingest actor reports of itself."""

    id: str
    """New at each start, unlike the index."""
    index: int
    host: str
    pid: int
    seen_at: float = 0.0
    """By Redis's clock, which is the one that all actors share."""
    busy: float = 0.0
    """The share of its time that it has lately spent on video."""
    live_busy: float = 0.0
    drones: int = 0
    deferring: int = 0
    """How many of its live drones are being deferred."""
    unread_s: float = 0.0
    """How far behind the log its reading is."""
    bytes_s: float = 0.0
    """The rate at which video reaches its partitions."""
    working: bool = True
    problem: str | None = None
    working_on: str = ""
    """Names the chunk in hand. It is only kept exact after some actor has died, since that costs a write."""


class Census(NamedTuple):
    working: set[str]
    """The ids of the actors that can take partitions."""
    drones: dict[int, int]
    """How many drones send to each partition."""
    crashes: Counter[str]
    """How many actors have lately died on each chunk; "" counts those whose chunk is unknown."""


class LeaseStore(StoreSection):
    def now(self) -> float:
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6

    def actors(self) -> list[Actor]:
        """Those that are alive, by index."""
        now = self.now()
        alive = (each for each in self._reports() if now - each.seen_at < LEASE_S)
        return sorted(alive, key=lambda each: each.index)

    def owners(self) -> dict[int, Actor]:
        """The actor of each partition that has one at work."""
        working = {each.id.encode(): each for each in self.actors() if each.working}
        owners = self._call("HGETALL", keys.OWNERS)
        return {int(part): working[owner] for part, owner in owners.items() if owner in working}

    def unowned_partitions(self) -> int:
        return PARTITIONS - len(self.owners())

    def owner_of(self, drone: str) -> Actor | None:
        return self.owners().get(partition_of(drone))

    def report(self, actor: Actor) -> None:
        actor.seen_at = self.now()
        self._redis.hset(keys.ACTORS, actor.id, msgspec.json.encode(actor))

    def remove(self, actor: Actor) -> None:
        self._redis.hdel(keys.ACTORS, actor.id)

    def census(self, drones: Mapping[int, int]) -> Census:
        """Record how many drones send to the caller's partitions, and bury the actors that have died."""
        now, reports = self.now(), self._reports()
        with self._redis.pipeline(transaction=False) as batch:
            for part, count in drones.items():
                batch.hset(keys.ACTIVITY, str(part), f"{count} {now}")
            for dead in (each for each in reports if now - each.seen_at > LEASE_S):
                batch.hdel(keys.ACTORS, dead.id)
                batch.hset(keys.CRASHES, dead.id, dead.working_on)
                batch.expire(keys.CRASHES, _CRASHES_KEPT_S)
            batch.hvals(keys.CRASHES)
            batch.hgetall(keys.ACTIVITY)
            *_, crashes, reported = batch.execute()
        activity = {int(part): each.split() for part, each in reported.items()}
        return Census(
            {each.id for each in reports if each.working and now - each.seen_at < LEASE_S},
            {part: int(count) for part, (count, at) in activity.items() if now - float(at) < _ACTIVE_S},
            Counter(each.decode() for each in crashes),
        )

    def reassign(self, plan: Callable[[dict[int, str]], dict[int, str]]) -> dict[int, str]:
        """Apply the moves that `plan` makes of the present owners, and return the owners afterwards."""

        def attempt(transaction: Transaction) -> dict[int, str]:
            moves = plan(held := read_owners(transaction))
            for part, owner in moves.items():
                transaction.pipe.hset(keys.OWNERS, str(part), owner)
            return held | moves

        return transact(self._redis, attempt)

    def acknowledge(self, index: int, state: str | None) -> None:
        """Say which state of the operation an actor is obeying, or with None that it is not at work."""
        if state:
            self._redis.set(keys.heartbeat(index), state, ex=round(LEASE_S))
        else:
            self._redis.delete(keys.heartbeat(index))

    def acknowledged(self) -> set[str]:
        names = self._call("KEYS", keys.HEARTBEAT_PREFIX + "*")
        return {state.decode() for name in names if (state := self._call("GET", name))}

    def _reports(self) -> list[Actor]:
        return [msgspec.json.decode(each, type=Actor) for each in self._call("HVALS", keys.ACTORS)]


def read_owners(transaction: Transaction) -> dict[int, str]:
    """The id of each partition's actor, alive or not; "" where there has never been one."""
    (ids,) = transaction.read(("HMGET", keys.OWNERS, *range(PARTITIONS)))
    return {part: (each or b"").decode() for part, each in enumerate(ids)}
