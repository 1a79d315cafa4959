"""Which Redis keys make up an operation, and their reading and writing by type."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from skysweep.search.store import keys

PREFIX = b"skysweep:"
FOOTAGE = b"skysweep:footage"

_SERVER_PREFIXES = (b"skysweep:server:", b"skysweep:log:", b"skysweep:sources")
_FRAMEWORK = {key.encode() for key in (keys.FORMAT, keys.EVENTS, keys.OPERATION)}
_PART_ITEMS = 256

# One script, since nothing else runs meanwhile: a merge or an edit is in the result whole, or not at all.
_READ_ALL = """
local readers = {
  string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'}, stream = {'XRANGE', '-', '+'},
}
local skipped, found = {}, {}
for _, key in ipairs(KEYS) do skipped[key] = true end
for _, key in ipairs(redis.call('KEYS', 'skysweep:*')) do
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


def is_content(key: bytes) -> bool:
    """Whether it holds something that was found, searched or entered."""
    return key.startswith(PREFIX) and not key.startswith(_SERVER_PREFIXES) and key not in _FRAMEWORK


def content_keys(redis: Any) -> list[bytes]:
    return [key for key in redis.keys(PREFIX + b"*") if is_content(key)]


def read_records(redis: Any) -> Iterator[KeyDump]:
    """Everything but the footage, as it was at one moment."""
    skipped = [*_FRAMEWORK, FOOTAGE]
    for key, kind, items, ttl_ms in sorted(redis.eval(_READ_ALL, len(skipped), *skipped, *_SERVER_PREFIXES)):
        for start in range(0, len(items), _PART_ITEMS):
            yield KeyDump(key, kind.decode(), items[start : start + _PART_ITEMS], ttl_ms)


def read_footage(redis: Any) -> Iterator[KeyDump]:
    """A frame or clip at a time: each stands alone, and together they would stall Redis."""
    for name, content in redis.hscan_iter(FOOTAGE, count=4):
        yield KeyDump(FOOTAGE, "hash", [name, content])


def queue_part(pipe: Any, part: KeyDump, key: bytes) -> None:
    """Add the writing of `part` under `key` to a pipeline."""
    if part.kind == "stream":
        for entry, fields in part.items:
            pipe.execute_command("XADD", key, entry, *fields)
    elif part.kind == "zset":
        scored = zip(part.items[1::2], part.items[::2], strict=True)
        pipe.execute_command("ZADD", key, *itertools.chain.from_iterable(scored))
    else:
        command = {"string": "APPEND", "hash": "HSET", "set": "SADD", "list": "RPUSH"}[part.kind]
        pipe.execute_command(command, key, *part.items)
