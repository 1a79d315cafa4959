"""Loads an archive into an empty operation, whole or not at all."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from msgspec import MsgspecError
from redis import DataError, OutOfMemoryError, ResponseError

from skysweep.core.errors import ConflictError, InputError
from skysweep.search.archives.archive import read_manifest, read_parts, require_room
from skysweep.search.archives.contents import KeyDump, content_keys, queue_part
from skysweep.search.coverage.areas import AREAS
from skysweep.search.coverage.sweep import TILES
from skysweep.search.incidents.incident import Incident
from skysweep.search.store import keys
from skysweep.search.store.drones import decode_drone
from skysweep.search.store.events import queue_event
from skysweep.search.store.operation import Operation, queue_operation
from skysweep.search.store.store import Store

_STAGE = b"skysweep:server:restoring:"
_BATCH_PARTS = 16
_READERS: dict[bytes, Callable[[bytes], object]] = {
    keys.INCIDENTS.encode(): Incident.decode,
    keys.DRONES.encode(): partial(decode_drone, ""),
}


def require_empty(redis: Any) -> None:
    """A drone that has only been heard from leaves nothing that a restore could lose."""
    if redis.exists(keys.INCIDENTS, keys.MERGED, AREAS, TILES, keys.WAITING_MS):
        raise ConflictError("the current operation is not empty: start a new one first, which keeps this one")


def load_archive(redis: Any, file: Path | IO[bytes]) -> Operation:
    """The operation comes back closed, so that drones now in the air add nothing to it unasked."""
    operation = read_manifest(file).operation.model_copy(update={"state": "closed"})
    require_room(file)
    require_empty(redis)
    clear_stage(redis)
    try:
        ttls_ms = _stage(redis, file)

        def swap_in(pipe: Any) -> None:
            require_empty(pipe)
            leftovers = content_keys(pipe)
            pipe.multi()
            if leftovers:
                pipe.unlink(*leftovers)
            for key, ttl_ms in ttls_ms.items():
                pipe.rename(_STAGE + key, key)
                if ttl_ms > 0:
                    pipe.pexpire(key, ttl_ms)
            queue_fresh_start(pipe, operation)

        redis.transaction(swap_in, keys.EVENTS)
    finally:
        clear_stage(redis)
    Store(redis).refresh_features()
    return operation


def queue_fresh_start(pipe: Any, operation: Operation) -> None:
    """Earlier events go, but their ids are not used again, so every listener knows to fetch afresh."""
    pipe.xtrim(keys.EVENTS, 0, approximate=False)
    queue_event(pipe, "reset", {})
    queue_operation(pipe, operation)


def clear_stage(redis: Any) -> None:
    if staged := redis.keys(_STAGE + b"*"):
        redis.unlink(*staged)


def _stage(redis: Any, file: Path | IO[bytes]) -> dict[bytes, int]:
    """Write the keys under other names, and return the time to live of each."""
    ttls_ms = {}
    try:
        with redis.pipeline(transaction=False) as pipe:
            for part in read_parts(file):
                _check(part)
                queue_part(pipe, part, _STAGE + part.key)
                ttls_ms[part.key] = part.ttl_ms
                if len(pipe) >= _BATCH_PARTS:
                    pipe.execute()
            pipe.execute()
    except OutOfMemoryError:
        raise InputError("the archive does not fit in Redis's memory") from None
    except (ResponseError, DataError, MsgspecError, ValueError, KeyError, TypeError) as error:
        raise InputError("the archive is damaged: a record in it cannot be read") from error
    return ttls_ms


def _check(part: KeyDump) -> None:
    """One unreadable incident would take the whole map down."""
    if not part.items or not -1 <= part.ttl_ms < 2**48:
        raise ValueError("no key is like this")
    if read := _READERS.get(part.key):
        if part.kind != "hash":
            raise ValueError("not a hash")
        for record in part.items[1::2]:
            read(record)
