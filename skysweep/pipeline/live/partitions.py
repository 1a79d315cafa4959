"""Reads an actor's partitions, and commits how far it has got."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from redis.client import Pipeline

from skysweep.core.errors import ServiceError
from skysweep.footage.transport.log import LogPosition, PacketLog, Record
from skysweep.pipeline.live.admission import LogClock
from skysweep.pipeline.live.leases import Leases, read_owners, redis_time
from skysweep.search.incidents.records import encode
from skysweep.search.store.backlog import waiting_segments
from skysweep.search.store.transaction import Transaction, transact

BEHIND_S = 1.0
"""A message this old shows that the actor is not keeping up."""

_TIDY_EVERY_S = 60.0
_PEEK_EVERY_S = 30.0
_FULL_READ = 8


def offsets_key(log: PacketLog) -> str:
    return f"skysweep:log:offsets:{log.name}"


class PartitionReader:
    """Offsets are in Redis for both logs, so they can never be ahead of the effects that it holds."""

    def __init__(self, log: PacketLog, redis: Any, leases: Leases) -> None:
        self._log, self._redis, self._leases = log, redis, leases
        self._key = offsets_key(log)
        self._clock = LogClock(time.time() - redis_time(redis))
        self._reader = log.reader()
        self._read: dict[int, LogPosition | None] = {}
        self._committed: dict[int, LogPosition | None] = {}
        self._tidied_at: dict[int, float] = {}
        self._peeked_at = -math.inf
        self.has_more = True
        """Whether the log may hold more than has been read."""
        self.unread_s = 0.0
        self.read_bytes = 0

    def now(self) -> float:
        """By the log's clock."""
        return self._clock.now(time.time())

    def follow(self, partitions: set[int]) -> None:
        """New ones are read from their committed offsets."""
        if partitions == self._read.keys():
            return
        stored = self._redis.hgetall(self._key)
        self._committed = {
            part: msgspec.json.decode(stored.get(b"%d" % part, b"null"), type=LogPosition | None)
            for part in partitions
        }
        self._read = {part: self._read.get(part, place) for part, place in self._committed.items()}
        self._tidied_at = {part: self._tidied_at.get(part, time.monotonic()) for part in partitions}
        self._reader.follow(self._read)
        self._clock.forget_emptiness()

    def read(self, timeout_s: float) -> list[Record]:
        asked_at, records = time.time(), self._reader.read(timeout_s)
        arrivals = [record.place.arrived_at for record in records]
        # A read that may wait is the only kind whose emptiness means that the log had nothing.
        if records or timeout_s:
            self._clock.observe(asked_at, time.time(), max(arrivals, default=None))
        for record in records:
            self._read[record.partition] = record.place
            self.read_bytes += len(record.message)
        self.unread_s = max(self.now() - min(arrivals), 0) if records else 0.0
        self.has_more = len(records) >= _FULL_READ or self.unread_s > BEHIND_S
        return records

    def peek(self) -> None:
        """Bring `unread_s` up to date, now and then, and leave the records unread."""
        if time.monotonic() - self._peeked_at > _PEEK_EVERY_S:
            self._peeked_at = time.monotonic()
            self._reader.follow(self._read)
            arrivals = [record.place.arrived_at for record in self._reader.read(0.5)]
            self.unread_s = self.now() - min(arrivals, default=self.now())

    @contextmanager
    def committing(self, needed: Mapping[int, LogPosition]) -> Iterator[Pipeline]:
        """Commit all that is read and not `needed`, with what the block queues, if the leases still hold."""
        pipe = self._redis.pipeline()
        yield pipe
        for part, place in self._read.items():
            if first := needed.get(part):
                place = LogPosition(first.offset - 1, first.arrived_at - 1e-3)
            if place != self._committed[part]:
                pipe.hset(self._key, part, encode(place))
                self._committed[part] = place

        def attempt(transaction: Transaction) -> None:
            owners = read_owners(transaction)
            if any(owners[part] != self._leases.actor.id for part in self._read):
                raise ServiceError("another actor has taken its partitions")
            transaction.pipe = pipe

        if len(pipe):
            transact(self._redis, attempt)

    def tidy(self) -> None:
        """Let the log free what is no longer needed, a partition at a time."""
        part = min(self._tidied_at, key=self._tidied_at.__getitem__, default=None)
        if part is not None and time.monotonic() - self._tidied_at[part] > _TIDY_EVERY_S:
            self._tidied_at[part] = time.monotonic()
            if done := self._committed[part]:
                waiting = waiting_segments(self._redis, most_each=8)
                self._log.tidy(part, done, min((each.arrived_at for each in waiting), default=math.inf))

    def close(self) -> None:
        self._reader.close()
