"""Reads a consumer's partitions of the packet log, and commits how far it has got."""

import math
import time
from collections.abc import Mapping

from skysweep.footage.transport.log import LogPosition, PacketLog, Record
from skysweep.search.store.progress import Commit
from skysweep.search.store.store import Store

BEHIND_S = 1.0
"""A message that is this old when it is read shows that the consumer is not keeping up."""

_TIDY_EVERY_S = 60.0
_PEEK_EVERY_S = 30.0
_FULL_READ = 8
"""A read of this many records may have been cut short by the log's own limit."""


class LogClock:
    """The time by the log's clock, which need not agree with this machine's."""

    def __init__(self, behind_s: float) -> None:
        """`behind_s` is a first guess at how far that clock is behind."""
        self._behind_s = behind_s
        self._empty_at: float | None = None

    def now(self, local_time: float) -> float:
        return local_time - self._behind_s

    def forget_emptiness(self) -> None:
        """Call this before reading other partitions, whose records may be of any age."""
        self._empty_at = None

    def observe(self, asked_at: float, answered_at: float, newest_arrival: float | None) -> None:
        """A record arrives before it is read, and after a read that found nothing was asked for."""
        if newest_arrival is not None:
            if self._empty_at is not None:
                self._behind_s = max(self._behind_s, self._empty_at - newest_arrival)
            self._behind_s = min(self._behind_s, answered_at - newest_arrival)
        self._empty_at = asked_at if newest_arrival is None else None


class PartitionReader:
    def __init__(self, log: PacketLog, store: Store) -> None:
        self._log, self._store, self._reader = log, store, log.reader()
        self._clock = LogClock(time.time() - store.leases.now())
        self._read: dict[int, LogPosition | None] = {}
        self._committed: dict[int, LogPosition | None] = {}
        self._tidied_at: dict[int, float] = {}
        self._peeked_at = -math.inf
        self.has_more = True
        """Whether the log may hold more than has been read."""
        self.unread_s = 0.0
        self.read_bytes = 0

    def now(self) -> float:
        """The time by the log's clock."""
        return self._clock.now(time.time())

    def follow(self, partitions: set[int]) -> None:
        """Read just these from now on, any new ones from their committed offsets."""
        if partitions == self._read.keys():
            return
        self._committed = self._store.progress.offsets(self._log, partitions)
        self._read = {part: self._read.get(part, place) for part, place in self._committed.items()}
        self._tidied_at = {part: self._tidied_at.get(part, time.monotonic()) for part in partitions}
        self._reader.follow(self._read)
        self._clock.forget_emptiness()

    def read(self, timeout_s: float) -> list[Record]:
        asked_at, records = time.time(), self._reader.read(timeout_s)
        arrivals = [record.place.arrived_at for record in records]
        # An empty read shows that the log had nothing only if it was allowed to wait.
        if records or timeout_s:
            self._clock.observe(asked_at, time.time(), max(arrivals, default=None))
        for record in records:
            self._read[record.partition] = record.place
            self.read_bytes += len(record.message)
        self.unread_s = max(self.now() - min(arrivals), 0) if records else 0.0
        self.has_more = len(records) >= _FULL_READ or self.unread_s > BEHIND_S
        return records

    def peek(self) -> None:
        """Bring `unread_s` up to date now and then, while leaving the records unread."""
        if time.monotonic() - self._peeked_at > _PEEK_EVERY_S:
            self._peeked_at = time.monotonic()
            self._reader.follow(self._read)
            arrivals = [record.place.arrived_at for record in self._reader.read(0.5)]
            self.unread_s = self.now() - min(arrivals, default=self.now())

    def commit(self, actor: str, commit: Commit, needed: Mapping[int, LogPosition]) -> None:
        """Store `commit` with the offsets of all that has been read, or up to the first record `needed`."""
        for part, place in self._read.items():
            if first := needed.get(part):
                place = LogPosition(first.offset - 1, first.arrived_at - 1e-3)
            if place and place != self._committed[part]:
                commit.offsets[part] = self._committed[part] = place
        self._store.progress.commit(actor, self._log, self._read, commit)

    def tidy(self) -> None:
        """Let the log free what is no longer needed, a partition at a time."""
        part = min(self._tidied_at, key=self._tidied_at.__getitem__, default=None)
        if part is not None and time.monotonic() - self._tidied_at[part] > _TIDY_EVERY_S:
            self._tidied_at[part] = time.monotonic()
            if done := self._committed[part]:
                waiting = self._store.backlog.waiting(most_each=8)
                self._log.tidy(part, done, min((each.arrived_at for each in waiting), default=math.inf))

    def close(self) -> None:
        self._reader.close()
