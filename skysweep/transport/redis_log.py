"""The embedded packet log: Redis Streams that point into files, since video would not fit in memory."""

import os
import shutil
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from redis import Redis

from skysweep.errors import ServiceError
from skysweep.services.redis_client import redis_errors
from skysweep.transport.log import DISK_RESERVE_BYTES, Record, partition_of

_OFFSETS = "skysweep:log:offsets"
_SEGMENT_BYTES = 64 * 2**20
_SEGMENT_S = 600
_PRUNE_EVERY_S = 60


def _stream(partition: int) -> str:
    return f"skysweep:log:{partition}"


@dataclass(frozen=True)
class RedisLog:
    redis: Redis
    folder: Path
    retention_hours: float

    def writer(self) -> "_Writer":
        with redis_errors(self.redis):
            self.redis.ping()
        return _Writer(self)

    def reader(self, partitions: Sequence[int]) -> "_Reader":
        return _Reader(self, partitions)


class _Writer:
    def __init__(self, log: RedisLog) -> None:
        self._log = log
        self._segments: dict[int, tuple[BinaryIO, float]] = {}

    def append(self, drone: str, message: bytes) -> None:
        partition = partition_of(drone)
        file = self._segment(partition)
        pointer: Any = {"drone": drone, "file": Path(file.name).name, "at": file.tell(), "size": len(message)}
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
            if file.tell() < _SEGMENT_BYTES and time.time() - opened_at < _SEGMENT_S:
                return file
            file.close()
        folder = self._log.folder / str(partition)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if shutil.disk_usage(folder).free < DISK_RESERVE_BYTES:
            raise ServiceError(f"{self._log.folder}: under {DISK_RESERVE_BYTES >> 20} MiB of disk is left")
        self._segments[partition] = (folder / f"{uuid.uuid4().hex}.log").open("xb"), time.time()
        return self._segments[partition][0]


class _Reader:
    def __init__(self, log: RedisLog, partitions: Sequence[int]) -> None:
        self._log = log
        self._partitions = {_stream(partition): partition for partition in partitions}
        with redis_errors(log.redis):
            offsets: Any = log.redis.hmget(_OFFSETS, list(self._partitions))
        self._cursors: Any = {name: at or "0-0" for name, at in zip(self._partitions, offsets, strict=True)}
        self._pruned_at = -float(_PRUNE_EVERY_S)

    def read(self, timeout_s: float) -> list[Record]:
        records = []
        with redis_errors(self._log.redis):
            self._prune()
            streams: Any = self._log.redis.xread(self._cursors, count=8, block=round(timeout_s * 1000))
        for name, entries in streams:
            partition = self._partitions[name.decode()]
            for offset, pointer in entries:
                drone = pointer[b"drone"].decode()
                records.append(Record(partition, offset.decode(), drone, self._load(partition, pointer)))
                self._cursors[name.decode()] = offset
        return records

    def commit(self, offsets: Mapping[int, str]) -> None:
        with redis_errors(self._log.redis), self._log.redis.pipeline() as pipe:
            for partition, offset in offsets.items():
                pipe.hset(_OFFSETS, _stream(partition), offset)
                pipe.xtrim(_stream(partition), minid=offset, approximate=False)
            pipe.execute()

    def close(self) -> None:
        """The Redis client is the caller's, and no file stays open."""

    def _load(self, partition: int, pointer: dict[bytes, bytes]) -> bytes:
        path = self._log.folder / str(partition) / Path(pointer[b"file"].decode()).name
        try:
            with path.open("rb") as file:
                file.seek(int(pointer[b"at"]))
                return file.read(int(pointer[b"size"]))
        except FileNotFoundError:
            return b""  # Reported against its drone, like any other unreadable message.

    def _prune(self) -> None:
        """Delete files past their retention, but none that holds video still to be analysed."""
        if time.monotonic() - self._pruned_at < _PRUNE_EVERY_S:
            return
        self._pruned_at = time.monotonic()
        for name, partition in self._partitions.items():
            committed: Any = self._log.redis.hget(_OFFSETS, name) or b"0-0"
            waiting: Any = self._log.redis.xrange(name, min=b"(" + committed, count=1)
            needed_from = int(waiting[0][0].split(b"-")[0]) / 1000 if waiting else time.time()
            cutoff = min(time.time() - self._log.retention_hours * 3600, needed_from - _SEGMENT_S)
            for file in (self._log.folder / str(partition)).glob("*.log"):
                if file.stat().st_mtime < cutoff:
                    file.unlink()
