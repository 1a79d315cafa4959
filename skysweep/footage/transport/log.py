"""The packet log, as both profiles offer it. Every call raises `ServiceError` when it is out of reach."""

import zlib
from collections.abc import Generator, Mapping
from typing import NamedTuple, Protocol

PARTITIONS = 32
"""This is part of the stored format, since a drone's messages stay in order by sharing one partition."""


def partition_of(drone: str) -> int:
    return zlib.crc32(drone.encode()) % PARTITIONS


class LogPosition(NamedTuple):
    """Where a record is in its partition."""

    offset: int
    """Offsets rise, though not always by one."""
    arrived_at: float
    """Unix time by the log's own clock."""


class Record(NamedTuple):
    partition: int
    place: LogPosition
    drone: str
    message: bytes


class LogWriter(Protocol):
    def append(self, drone: str, message: bytes) -> None:
        """Return once the log holds the message."""

    def close(self) -> None: ...


class LogReader(Protocol):
    def follow(self, after: Mapping[int, LogPosition | None]) -> None:
        """Read just these partitions from now on, each from after a place, or from its start."""

    def read(self, timeout_s: float) -> list[Record]:
        """The next few records, in order within each partition."""

    def close(self) -> None: ...


class PacketLog(Protocol):
    @property
    def name(self) -> str:
        """Offsets are stored under this name, so that those of another log are never used."""

    @property
    def retention_hours(self) -> float: ...

    def writer(self) -> LogWriter: ...

    def reader(self) -> LogReader: ...

    def records(self, partition: int, first: int) -> Generator[Record]:
        """What the log still holds, from an offset to its present end. Close it when done."""

    def tidy(self, partition: int, done: LogPosition, needed_from: float) -> None:
        """Free the space of records up to `done`, but keep those that arrived from `needed_from` on."""

    def purge(self) -> None:
        """Delete every message."""
