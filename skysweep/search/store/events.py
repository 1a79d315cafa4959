"""The stream of changes that the API's listeners follow."""

from typing import Any, NamedTuple, cast

from redis.asyncio import BlockingConnectionPool, Redis

from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.section import Batch, queue_commands

KEPT_EVENTS = 10_000

_START = b"0-0"
_Entries = list[tuple[bytes, dict[bytes, bytes]]]


def queue_event(batch: Batch, kind: str, content: dict[str, Any] | bytes) -> None:
    """`content` may be JSON already."""
    data = content if isinstance(content, bytes) else encode(content)
    queue_commands(batch, ("XADD", keys.EVENTS, "MAXLEN", "~", KEPT_EVENTS, "*", "type", kind, "data", data))


class Event(NamedTuple):
    id: bytes
    kind: bytes
    data: bytes


class EventReader:
    """Follows the stream from an event loop, on connections of its own."""

    def __init__(self, url: str) -> None:
        pool = BlockingConnectionPool.from_url(url, protocol=2, socket_timeout=15, max_connections=8)
        self._redis = Redis.from_pool(pool)

    async def after(self, cursor: bytes, until: bytes | None, most: int) -> list[Event] | None:
        """The events that follow the id `cursor`, or None if some of them are no longer kept."""
        # Reading from the cursor's own event shows whether it, and so all after it, is still kept.
        entries = cast(_Entries, await self._redis.xrange(keys.EVENTS, cursor, until or b"+", most))
        if cursor == _START:
            stream = await self._redis.xinfo_stream(keys.EVENTS) if entries else None
            is_kept = stream is None or stream["entries-added"] == stream["length"]
        else:
            is_kept = bool(entries) and entries.pop(0)[0] == cursor
        return [Event(id, each[b"type"], each[b"data"]) for id, each in entries] if is_kept else None

    async def newest_id(self) -> bytes:
        newest = cast(_Entries, await self._redis.xrevrange(keys.EVENTS, count=1))
        return newest[0][0] if newest else _START

    async def wait(self, cursor: bytes) -> None:
        """Return when an event follows `cursor`, or after a second."""
        await self._redis.xread({keys.EVENTS: cursor}, count=1, block=1000)

    async def sources(self, drones: list[str]) -> list[bytes | None]:
        """Each drone's record in the registry, if it is registered."""
        return cast(list[bytes | None], await self._redis.hmget(keys.SOURCES, drones)) if drones else []

    async def close(self) -> None:
        await self._redis.aclose()
