"""The operation's keys as a whole: reading them out, swapping others in, and deleting them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec import MsgspecError
from redis import DataError, OutOfMemoryError, ResponseError

from skysweep.core.errors import ConflictError, InputError, ServiceError
from skysweep.search.incidents.incident import Incident
from skysweep.search.store import keys
from skysweep.search.store.drones import decode_drone
from skysweep.search.store.events import queue_event
from skysweep.search.store.migrations import migrate
from skysweep.search.store.operation import Operation, queue_operation
from skysweep.search.store.section import Batch, StoreSection, queue_commands

_PART_ITEMS = 256
_BATCH_PARTS = 16
_READERS: dict[bytes, Callable[[bytes], object]] = {
    keys.INCIDENTS.encode(): Incident.decode,
    keys.DRONES.encode(): partial(decode_drone, ""),
}

# Nothing else runs during a script, so a merge or an edit is in the result whole or not at all.
_READ_ALL = """
local readers = {
  string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, stream = {'XRANGE', '-', '+'},
}
local skipped, found = {}, {}
for _, key in ipairs(KEYS) do skipped[key] = true end
for _, key in ipairs(redis.call('KEYS', table.remove(ARGV))) do
  local wanted = not skipped[key]
  for _, prefix in ipairs(ARGV) do wanted = wanted and key:sub(1, #prefix) ~= prefix end
  if wanted then
    local kind = redis.call('TYPE', key).ok
    local items = redis.call(readers[kind][1], key, unpack(readers[kind], 2))
    found[#found + 1] = {key, kind, kind == 'string' and {items} or items, redis.call('PTTL', key)}
  end
end
return found
"""


class KeyDump(NamedTuple):
    """Some or all of one key. Hashes and sorted sets alternate a name and its value."""

    key: bytes
    kind: str
    items: list[Any]
    ttl_ms: int = -1

    @property
    def is_review(self) -> bool:
        """Whether it holds a coordinator's work, which no scan could make again."""
        return self.key in (keys.REVIEWED.encode(), keys.AREAS.encode())


class ContentStore(StoreSection):
    def names(self) -> list[bytes]:
        return [key for key in self._call("KEYS", keys.PREFIX + "*") if keys.is_content(key)]

    def records(self) -> Iterator[KeyDump]:
        """Read everything but the footage, as it is at one moment."""
        skipped = [*keys.FRAMEWORK, keys.FOOTAGE]
        found = self._call(
            "EVAL", _READ_ALL, len(skipped), *skipped, *keys.SERVER_PREFIXES, keys.PREFIX + "*"
        )
        for key, kind, items, ttl_ms in sorted(found):
            for start in range(0, len(items), _PART_ITEMS):
                yield KeyDump(key, kind.decode(), items[start : start + _PART_ITEMS], ttl_ms)

    def footage(self) -> Iterator[KeyDump]:
        """Read a few frames or clips at a time, because all of them together would stall Redis."""
        for name, content in self._redis.hscan_iter(keys.FOOTAGE, count=4):
            yield KeyDump(keys.FOOTAGE.encode(), "hash", [name, content])

    def require_empty(self) -> None:
        """A drone that has only been heard from leaves nothing that a restore could lose."""
        if self._redis.exists(keys.INCIDENTS, keys.MERGED, keys.AREAS, keys.COVERAGE_TILES, keys.WAITING_MS):
            raise ConflictError(
                "the current operation is not empty: start a new one first, which keeps this one"
            )

    def replace(
        self,
        operation: Operation,
        before: Callable[[], None] = lambda: None,
        also: Callable[[Batch], None] = lambda _: None,
    ) -> bool:
        """Delete the contents and begin `operation`, atomically. Returns whether there were any contents.

        `before` is called first, if there are any. `also` queues more writes. An edit meanwhile makes an
        event, which starts it all again, so nothing is deleted that `before` has not seen.
        """

        old: list[bytes] = []

        def attempt(batch: Batch) -> None:
            nonlocal old
            if old := self.names():
                before()
            batch.multi()
            if old:
                batch.unlink(*old)
            also(batch)
            # Trimming keeps the stream's ids rising, so every listener knows that it must fetch afresh.
            batch.xtrim(keys.EVENTS, 0, approximate=False)
            queue_event(batch, "reset", {})
            queue_operation(batch, operation)

        self._redis.transaction(attempt, keys.EVENTS)
        return bool(old)

    def restore(self, operation: Operation, parts: Iterable[KeyDump], version: int) -> None:
        """Load `parts`, which have that format version, into an empty operation, whole or not at all."""

        def swap_in(batch: Batch) -> None:
            for key, ttl_ms in ttls_ms.items():
                batch.rename(keys.staged(key), key)
                if ttl_ms > 0:
                    batch.pexpire(key, ttl_ms)
            batch.set(keys.FORMAT, version)

        self.require_empty()
        self.clear_staged()
        try:
            ttls_ms = self._stage(parts)
            self.replace(operation, self.require_empty, swap_in)
        finally:
            self.clear_staged()
        migrate(self._redis)

    def clear_staged(self) -> None:
        if staged := self._call("KEYS", keys.staged(b"*")):
            self._redis.unlink(*staged)

    def erase_from_disk(self, wait_until: Callable[[Callable[[], bool], str], None]) -> None:
        """Rewrite the append-only file, which otherwise still holds every picture that was ever stored."""

        def is_idle() -> bool:
            info = self._redis.info("persistence")
            return not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"])

        problem = "the operation is purged, but Redis's append-only file still holds it"
        try:
            if not self._redis.info("persistence")["aof_enabled"]:
                return
            wait_until(is_idle, problem)  # A rewrite that is under way began before the purge.
            self._redis.bgrewriteaof()
            wait_until(is_idle, problem)
            if self._redis.info("persistence")["aof_last_bgrewrite_status"] != "ok":
                raise ServiceError(f"{problem}: see Redis's log")
        except ResponseError as error:
            raise ServiceError(f"{problem}: {error}") from error

    def _stage(self, parts: Iterable[KeyDump]) -> dict[bytes, int]:
        """Write the keys under other names, and return the time to live of each."""
        ttls_ms = {}
        try:
            with self._redis.pipeline(transaction=False) as batch:
                for part in parts:
                    _check(part)
                    _queue_part(batch, part, keys.staged(part.key))
                    ttls_ms[part.key] = part.ttl_ms
                    if len(batch) >= _BATCH_PARTS:
                        batch.execute()
                batch.execute()
        except OutOfMemoryError:
            raise InputError("the archive does not fit in Redis's memory") from None
        except (ResponseError, DataError, MsgspecError, ValueError, KeyError, TypeError) as error:
            raise InputError("the archive is damaged: a record in it cannot be read") from error
        return ttls_ms


def _queue_part(batch: Batch, part: KeyDump, key: bytes) -> None:
    if part.kind == "stream":
        queue_commands(batch, *(("XADD", key, entry, *fields) for entry, fields in part.items))
    elif part.kind == "zset":
        scored = zip(part.items[1::2], part.items[::2], strict=True)
        queue_commands(batch, ("ZADD", key, *itertools.chain.from_iterable(scored)))
    else:
        command = {"string": "APPEND", "hash": "HSET", "set": "SADD", "list": "RPUSH"}[part.kind]
        queue_commands(batch, (command, key, *part.items))


def _check(part: KeyDump) -> None:
    """Refuse a bad record now, since one unreadable incident would take the whole map down."""
    if not part.items or not -1 <= part.ttl_ms < 2**48:
        raise ValueError("no key is like this")
    if read := _READERS.get(part.key):
        if part.kind != "hash":
            raise ValueError("not a hash")
        for record in part.items[1::2]:
            read(record)
