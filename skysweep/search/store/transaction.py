"""Writes that happen together, and only if everything read on the way to them is still the same.

WATCH would do for whole keys, but every incident is a field of one hash, and "nobody is near here yet" is
no key at all.
"""

from collections.abc import Callable
from functools import cache
from hashlib import sha1
from typing import Any, TypeVar

import msgpack
from redis import Redis
from redis.client import Pipeline
from redis.exceptions import NoScriptError

from skysweep.core.errors import ConflictError

Command = tuple[Any, ...]
T = TypeVar("T")

NEAR = "NEAR"
"""A command of our own: hash, longitude, latitude, then geo-index and radius in metres, twice.

It gives the hash's values for the ids in either circle, oldest first.
"""

_SCRIPT = """
local function near(_, hash, longitude, latitude, ...)
    local circles, seen, ids, values = {...}, {}, {}, {}
    for i = 1, #circles, 2 do
        local found = redis.call(
            'GEOSEARCH', circles[i], 'FROMLONLAT', longitude, latitude, 'BYRADIUS', circles[i + 1], 'm')
        for _, id in ipairs(found) do
            if not seen[id] then seen[id], ids[#ids + 1] = true, id end
        end
    end
    table.sort(ids, function(a, b) return tonumber(a) < tonumber(b) end)
    for i, id in ipairs(ids) do values[i] = redis.call('HGET', hash, id) end
    return values
end

local function eval(_, script, key_count, ...)
    local keys, values = {}, {}
    for i, value in ipairs({...}) do table.insert(i <= key_count and keys or values, tostring(value)) end
    return scripts[script](keys, values) or false
end

local own = {NEAR = near, EVAL = eval}

local function run(packed)
    local replies = {}
    for i, command in ipairs(cmsgpack.unpack(packed)) do
        replies[i] = (own[command[1]] or redis.call)(unpack(command))
    end
    return cmsgpack.pack(replies)
end

for i = 2, #ARGV, 2 do
    if run(ARGV[i]) ~= ARGV[i + 1] then return false end
end
return run(ARGV[1])
"""


class Transaction:
    def __init__(self, redis: Redis, connection: Any) -> None:
        self._connection = connection
        self._read: list[bytes] = []
        self.pipe: Pipeline = redis.pipeline()
        """This only collects the writes, which may include EVAL. `commit` sends them."""

    def read(self, *commands: Command) -> list[Any]:
        """Run the commands in one round trip, and remember their raw replies. False stands for nil."""
        packed = _pack(commands)
        replies = self._run((), packed)
        self._read += [packed, replies]
        unpacked: list[Any] = msgpack.unpackb(replies, raw=True)
        return unpacked

    def call(self, *command: object) -> Any:
        """Run a command at once, whether or not the transaction commits."""
        self._connection.send_command(*command)
        return self._connection.read_response()

    def commit(self) -> bool:
        """Write everything, unless any read would now give another reply. Returns whether it wrote."""
        writes = [command for command, _ in self.pipe.command_stack]
        if not writes and len(self._read) <= 2:  # One read is consistent by itself.
            return True
        inner = tuple(dict.fromkeys(each[1] for each in writes if each[0] == "EVAL"))
        writes = [("EVAL", inner.index(c[1]) + 1, *c[2:]) if c[0] == "EVAL" else c for c in writes]
        return self._run(inner, _pack(writes), *self._read) is not None

    def _run(self, inner: tuple[str, ...], *arguments: bytes) -> Any:
        script, digest = _script(inner)
        try:
            return self.call("EVALSHA", digest, 0, *arguments)
        except NoScriptError:
            return self.call("EVAL", script, 0, *arguments)


def transact(redis: Redis, attempt: Callable[[Transaction], T]) -> T:
    """Call `attempt` until its writes commit. A retry only happens when another writer has got through."""
    # One connection is held, because the client's bookkeeping for a command costs more than the command.
    pool: Any = redis.connection_pool
    connection = pool.get_connection()
    try:
        while True:
            transaction = Transaction(redis, connection)
            try:
                result = attempt(transaction)
            except ConflictError:
                # A refusal stands only if its reads held together, and not if they straddled another write.
                transaction.pipe.reset()
                if transaction.commit():
                    raise
            else:
                if transaction.commit():
                    return result
    finally:
        pool.release(connection)


@cache
def _script(inner: tuple[str, ...]) -> tuple[str, str]:
    """A script cannot call EVAL, so those among the writes become functions of ours."""
    functions = ", ".join(f"function(KEYS, ARGV) {each}\nend" for each in inner)
    script = f"local scripts = {{{functions}}}\n{_SCRIPT}"
    return script, sha1(script.encode(), usedforsecurity=False).hexdigest()


def _pack(commands: object) -> bytes:
    packed: bytes = msgpack.packb(commands, use_bin_type=False)  # Redis's Lua knows no `bin` type.
    return packed
