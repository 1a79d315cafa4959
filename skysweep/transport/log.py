"""The packet log, as both profiles offer it. Every call raises `ServiceError` when it is out of reach."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

PARTITIONS = 32
"""Part of the format: a drone's messages stay in order because they all go to one partition."""

DISK_RESERVE_BYTES = 512 * 2**20
"""Video leaves this much free: Redis shares the disk, and the incidents matter more."""


def partition_of(drone: str) -> int:
    """The partition that holds a drone's messages."""
    return zlib.crc32(drone.encode()) % PARTITIONS


class Record(NamedTuple):
    """A message and its place in the log."""

    partition: int
    offset: str
    drone: str
    message: bytes


class LogWriter(Protocol):
    def append(self, drone: str, message: bytes) -> None:
        """Return once the log holds the message."""
        ...

    def close(self) -> None: ...


class LogReader(Protocol):
    """Reads some partitions, from after their committed offsets."""

    def read(self, timeout_s: float) -> list[Record]:
        """The next few records, in order within each partition."""
        ...

    def commit(self, offsets: Mapping[int, str]) -> None:
        """Mark the record at each partition's offset, and all before it, as never needed again."""
        ...

    def close(self) -> None: ...


class PacketLog(Protocol):
    def writer(self) -> LogWriter: ...

    def reader(self, partitions: Sequence[int]) -> LogReader: ...
