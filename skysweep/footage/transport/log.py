"""The packet log, as both profiles offer it. Every call raises `ServiceError` when it is out of reach."""

import zlib
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple, Protocol

PARTITIONS = 32
"""Part of the format: a drone's messages stay in order because they all go to one partition."""


def partition_of(drone: str) -> int:
    """The partition that holds a drone's messages."""
    return zlib.crc32(drone.encode()) % PARTITIONS


class LogPosition(NamedTuple):
    """Where a record is in its partition."""

    offset: int
    """Rises, though not always by one."""
    arrived_at: float
    """Unix time by the log's own clock."""


class Record(NamedTuple):
    """A message and its place in the log."""

    partition: int
    place: LogPosition
    drone: str
    message: bytes


class LogWriter(Protocol):
    def append(self, drone: str, message: bytes) -> None:
        """Return once the log holds the message."""
        ...

    def close(self) -> None: ...


class LogReader(Protocol):
    """Follows some partitions."""

    def follow(self, after: Mapping[int, LogPosition | None]) -> None:
        """Read just these partitions from now on, each from after a place, or from its start."""
        ...

    def read(self, timeout_s: float) -> list[Record]:
        """The next few records, in order within each partition."""
        ...

    def close(self) -> None: ...


class PacketLog(Protocol):
    @property
    def name(self) -> str:
        """Tells one log's offsets from another's."""
        ...

    @property
    def retention_hours(self) -> float: ...

    def writer(self) -> LogWriter: ...

    def reader(self, partitions: Sequence[int] = ()) -> LogReader:
        """At the start of these partitions."""
        ...

    def records(self, partition: int, first: int) -> Generator[Record]:
        """What the log still holds, from an offset to its present end. Close it when done."""
        ...

    def tidy(self, partition: int, done: LogPosition, needed_from: float) -> None:
        """Free what is not needed, given the last record read for good and the oldest arrival deferred."""
        ...

    def purge(self) -> None:
        """Delete every message."""
        ...
