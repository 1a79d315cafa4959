"""The embedded packet log: Redis Streams that point into files, since video would not fit in memory."""

import os
import shutil
import time
import uuid
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import msgpack
from redis import Redis
from redis.typing import EncodableT, FieldT, KeyT, StreamIdT

from skysweep.core.disk import VIDEO_LEAVES_BYTES
from skysweep.core.errors import ServiceError
from skysweep.core.files import replacing
from skysweep.core.redis_client import redis_errors
from skysweep.footage.transport.log import PARTITIONS, LogPosition, Record, partition_of

_SEGMENT_BYTES = 64 * 2**20
_SEGMENT_S = 600
_COUNTER_BITS = 20
"""An offset is an entry's id as one number: its millisecond, then its counter."""

_READ_ENTRIES = 8
_PAGE_ENTRIES = 256
_INDEX_FILE_ENTRIES = 10_000

_Entry = tuple[bytes, dict[bytes, bytes]]


def _stream(partition: int) -> str:
    return f"skysweep:log:{partition}"


def _entry_id(offset: int) -> str:
    return "{}-{}".format(*divmod(offset, 1 << _COUNTER_BITS))


def _place(entry_id: bytes) -> LogPosition:
    millisecond, counter = map(int, entry_id.split(b"-"))
    return LogPosition(millisecond << _COUNTER_BITS | counter, millisecond / 1000)


@dataclass(frozen=True)
class RedisLog:
    redis: Redis
    folder: Path
    retention_hours: float
    name = "redis"

    def writer(self) -> "_RedisWriter":
        with redis_errors(self.redis):
            self.redis.ping()
        return _RedisWriter(self)

    def reader(self) -> "_RedisReader":
        return _RedisReader(self)

    def records(self, partition: int, first: int) -> Generator[Record]:
        while entries := self._entries(partition, first):
            for entry in entries:
                if (record := self.load(partition, entry)).message:
                    yield record
            first = record.place.offset + 1

    def tidy(self, partition: int, done: LogPosition, needed_from: float) -> None:
        """Move read entries from memory to a file, and delete files that are old and no longer needed."""
        stream, folder = _stream(partition), self.folder / str(partition)
        if entries := self._range(partition, _INDEX_FILE_ENTRIES, last=_entry_id(done.offset)):
            last = _place(entries[-1][0]).offset
            with replacing(folder / f"{last}.entries", private=False) as index:
                index.write(msgpack.packb(entries))
            with redis_errors(self.redis):
                self.redis.xtrim(stream, minid=_entry_id(last + 1), approximate=False)
        waiting = self._range(partition, 1)
        needed_from = min([needed_from, *(_place(each).arrived_at for each, _ in waiting)])
        cutoff = min(time.time() - self.retention_hours * 3600, needed_from - _SEGMENT_S)
        for file in folder.glob("*"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < cutoff:
                    file.unlink()

    def purge(self) -> None:
        with redis_errors(self.redis):
            # The streams are emptied and not deleted, so that ids go on rising.
            for partition in range(PARTITIONS):
                self.redis.xtrim(_stream(partition), maxlen=0, approximate=False)
        for file in self.folder.glob("*/*"):
            file.unlink(missing_ok=True)

    def load(self, partition: int, entry: _Entry) -> Record:
        """Reads the message that an entry points to. It is empty if its file has gone."""
        entry_id, pointer = entry
        path, message = self.folder / str(partition) / Path(pointer[b"file"].decode()).name, b""
        with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            message = os.pread(file.fileno(), int(pointer[b"size"]), int(pointer[b"at"]))
        return Record(partition, _place(entry_id), pointer[b"drone"].decode(), message)

    def _entries(self, partition: int, first: int) -> list[_Entry]:
        # The stream is asked first, since entries are written to a file before they leave it.
        entries = self._range(partition, _PAGE_ENTRIES, first=_entry_id(first))
        index_files = {int(file.stem): file for file in (self.folder / str(partition)).glob("*.entries")}
        for last in sorted(each for each in index_files if each >= first):
            with suppress(FileNotFoundError):
                stored = msgpack.unpackb(index_files[last].read_bytes())
                return [each for each in stored if _place(each[0]).offset >= first]
        return entries

    def _range(self, partition: int, count: int, first: str = "-", last: str = "+") -> list[_Entry]:
        with redis_errors(self.redis):
            return cast(list[_Entry], self.redis.xrange(_stream(partition), first, last, count))


class _RedisWriter:
    def __init__(self, log: RedisLog) -> None:
        self._log = log
        self._segments: dict[int, tuple[BinaryIO, float]] = {}

    def append(self, drone: str, message: bytes) -> None:
        partition = partition_of(drone)
        file = self._segment(partition)
        if shutil.disk_usage(self._log.folder).free < VIDEO_LEAVES_BYTES:
            raise ServiceError(f"{self._log.folder}: under {VIDEO_LEAVES_BYTES >> 20} MiB of disk is left")
        name, at = Path(file.name).name, file.tell()
        pointer: dict[FieldT, EncodableT] = {"drone": drone, "file": name, "at": at, "size": len(message)}
        file.write(message)
        file.flush()
        os.fsync(file.fileno())
        with redis_errors(self._log.redis):
            self._log.redis.xadd(_stream(partition), pointer)

    def close(self) -> None:
        for file, _ in self._segments.values():
            file.close()

    def _segment(self, partition: int) -> BinaryIO:
        if partition in self._segments:
            file, opened_at = self._segments[partition]
            is_purged = not os.fstat(file.fileno()).st_nlink
            if file.tell() < _SEGMENT_BYTES and time.time() - opened_at < _SEGMENT_S and not is_purged:
                return file
            self._segments.pop(partition)[0].close()
        folder = self._log.folder / str(partition)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._segments[partition] = (folder / f"{uuid.uuid4().hex}.log").open("xb"), time.time()
        return self._segments[partition][0]


class _RedisReader:
    def __init__(self, log: RedisLog) -> None:
        self._log = log
        self._cursors: dict[KeyT, StreamIdT] = {}

    def follow(self, after: Mapping[int, LogPosition | None]) -> None:
        self._cursors = {_stream(part): _entry_id(at.offset if at else 0) for part, at in after.items()}

    def read(self, timeout_s: float) -> list[Record]:
        if not self._cursors:
            time.sleep(timeout_s)
            return []
        with redis_errors(self._log.redis):
            reply = self._log.redis.xread(self._cursors, _READ_ENTRIES, block=round(timeout_s * 1000) or None)
        records = []
        for name, entries in cast(list[tuple[bytes, list[_Entry]]], reply):
            self._cursors[name.decode()] = entries[-1][0]
            records += [self._log.load(int(name.rpartition(b":")[2]), entry) for entry in entries]
        return records

    def close(self) -> None:
        """The Redis client is the caller's, and no file stays open."""
