"""How far the packet log has been analysed, and where in it each recording is.

Offsets are kept here for both logs, and not in Kafka, so that they can never be ahead of the effects.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import msgspec

from skysweep.core.errors import ServiceError
from skysweep.footage.transport.log import LogPosition, PacketLog, Record
from skysweep.footage.transport.messages import Recording
from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.backlog import Segment, queue_segment
from skysweep.search.store.leases import read_owners
from skysweep.search.store.section import Batch, StoreSection
from skysweep.search.store.stats import Stats
from skysweep.search.store.transaction import Transaction, transact

INDEX_STEP_S = 5.0
"""The log's index has an entry at about this interval, of video and of poses."""


@dataclass
class Commit:
    """What an actor stores at once, so that a successor finds each chunk analysed, deferred or unread."""

    stats: Stats
    offsets: dict[int, LogPosition] = field(default_factory=dict)
    cursors: dict[tuple[str, str], bytes] = field(default_factory=dict)
    """By recording key and drone."""
    segments: list[Segment] = field(default_factory=list)


def queue_offsets(batch: Batch, log: PacketLog, offsets: Mapping[int, LogPosition]) -> None:
    for part, position in offsets.items():
        batch.hset(keys.offsets(log.name), str(part), encode(position))


def queue_index_entry(batch: Batch, log: PacketLog, record: Record, recording_id: str, time_s: float) -> None:
    """Note where a recording's video from `time_s` on begins; with no id, the drone's poses."""
    key, retention_s = keys.log_index(log.name, record.drone, recording_id), log.retention_hours * 3600
    batch.zadd(key, {str(record.place.offset): time_s})
    batch.zremrangebyrank(key, 0, -math.ceil(retention_s / INDEX_STEP_S) - 100)
    batch.expire(key, math.ceil(retention_s))


class ProgressStore(StoreSection):
    def offsets(self, log: PacketLog, partitions: Collection[int]) -> dict[int, LogPosition | None]:
        """The last record that is finished with in each partition."""
        stored = self._call("HGETALL", keys.offsets(log.name))
        return {
            part: msgspec.json.decode(stored.get(b"%d" % part, b"null"), type=LogPosition | None)
            for part in partitions
        }

    def cursor(self, recording_key: str, drone: str) -> bytes | None:
        stored: bytes | None = self._call("HGET", keys.CURSORS, keys.recording_field(recording_key, drone))
        return stored

    def commit(self, actor: str, log: PacketLog, partitions: Collection[int], commit: Commit) -> None:
        """Raises `ServiceError`, and stores nothing, unless the actor still holds all of `partitions`."""

        def attempt(transaction: Transaction) -> None:
            owners, batch = read_owners(transaction), transaction.pipe
            if any(owners[part] != actor for part in partitions):
                raise ServiceError("another actor has taken its partitions")
            for segment in commit.segments:
                queue_segment(batch, segment)
            for recording, cursor in commit.cursors.items():
                batch.hset(keys.CURSORS, keys.recording_field(*recording), cursor)
            commit.stats.queue(batch)
            queue_offsets(batch, log, commit.offsets)

        if commit.segments or commit.cursors or commit.stats or commit.offsets:
            transact(self._redis, attempt)

    def indexed_offsets(
        self, log: PacketLog, drone: str, recording_id: str, earliest_s: float, start_s: float, end_s: float
    ) -> list[int]:
        """Those of the entries between two times, and of the last one before, back to `earliest_s`."""
        key = keys.log_index(log.name, drone, recording_id)
        with self._redis.pipeline(transaction=False) as batch:
            batch.zrevrangebyscore(key, start_s + 1e-3, earliest_s, start=0, num=1)
            batch.zrangebyscore(key, start_s, end_s)
            return sorted({int(offset) for offsets in batch.execute() for offset in offsets})

    def clear_index(self) -> None:
        for key in self._redis.scan_iter(keys.LOG_INDEX_PREFIX + "*", count=1000):
            self._redis.unlink(key)

    def look_times_s(self, recording: Recording, start_s: float, end_s: float) -> list[float]:
        """The video times, within a span of under 100 s, whose frames have been merged."""
        merged_ms = self._call("SUNION", keys.looks(recording, start_s), keys.looks(recording, end_s))
        return [at_s for each in merged_ms if start_s - 1e-3 <= (at_s := int(each) / 1000) <= end_s + 1e-3]
