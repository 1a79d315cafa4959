"""The operation's changes as server-sent events."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.sources.registry import SOURCES, Source

EVENT_ID_PATTERN = r"^[0-9]{1,19}-[0-9]{1,19}$"
PING_S = 5.0
MAX_STREAM_BYTES = 32 * 2**20
"""Ray Serve queues without limit what a stalled client does not take. One that is reading just resumes."""

_START = b"0-0"
_BATCH_EVENTS = 500
_KEPT_BATCHES = 32
_GATHER_S = 0.05
"""After each batch, so that a busy fleet costs each listener twenty writes a second and not thousands."""

logger = logging.getLogger(__name__)


class _Batch(NamedTuple):
    last: bytes
    text: bytes
    is_reset: bool = False


class Broadcast:
    """One reader of Redis for all listeners, for as long as there are any.

    A listener holds only its place in the stream, so a slow one delays nobody.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._reader: _EventReader | None = None

    async def listen(self, last_event_id: str | None) -> AsyncGenerator[bytes, None]:
        """Events after `last_event_id`. A `reset` says that some are not available, so fetch everything."""
        if self._reader is None or self._reader.ended:
            self._reader = _EventReader(self._url)
        reader, cursor = self._reader, last_event_id.encode() if last_event_id else None
        reader.listeners += 1
        sent = 0
        try:
            yield b"retry: 1000\n\n"
            while not reader.ended and sent < MAX_STREAM_BYTES:
                news = reader.news
                if batch := await reader.after(cursor):
                    cursor, sent = batch.last, sent + len(batch.text)
                    yield batch.text
                    continue
                try:
                    async with asyncio.timeout(PING_S):
                        await news.wait()
                except TimeoutError:
                    yield b"event: ping\ndata: {}\n\n"
        except RedisError:
            return  # The client sees the stream end, and resumes it.
        finally:
            reader.listeners -= 1
            if not reader.listeners:
                reader.end()


class _EventReader:
    def __init__(self, url: str) -> None:
        pool = BlockingConnectionPool.from_url(url, protocol=2, socket_timeout=15, max_connections=8)
        self._redis: Any = Redis.from_pool(pool)
        self._cursor: bytes | None = None
        self._batches: dict[bytes | None, _Batch] = {}
        """The latest few, by the id of the event before each."""
        self.listeners, self.ended, self.news = 0, False, asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self._task.cancel()

    async def after(self, cursor: bytes | None) -> _Batch | None:
        """What a listener at `cursor` gets next. Only one who is new or far behind reads Redis for it."""
        if cursor is not None and (cursor == self._cursor or cursor in self._batches):
            return self._batches.get(cursor)
        # Stopping where the reader is brings the listener into step with it.
        last = self._cursor if cursor and self._cursor and _order(cursor) < _order(self._cursor) else b"+"
        # A listener who hangs up mid-read must not take one of the shared connections along.
        return await asyncio.shield(self._read(cursor, last))

    async def _follow(self) -> None:
        try:
            with suppress(RedisError):
                while not self.ended:  # The client can swallow a cancellation that meets a reply.
                    if batch := await self._read(self._cursor):
                        self._publish(batch)
                        await asyncio.sleep(0 if batch.is_reset else _GATHER_S)
                    else:
                        await self._redis.xread({keys.EVENTS: self._cursor}, count=1, block=1000)
        except Exception:  # Nothing awaits this task.
            logger.exception("Events could not be sent to the map")
        finally:
            self.ended = True
            self.news.set()
            await self._redis.aclose()

    def _publish(self, batch: _Batch) -> None:
        if batch.is_reset:  # Each listener then finds out from Redis whether its own place is still there.
            self._batches.clear()
        else:
            self._batches[self._cursor] = batch
        if len(self._batches) > _KEPT_BATCHES:
            del self._batches[next(iter(self._batches))]
        self._cursor = batch.last
        self.news.set()
        self.news = asyncio.Event()

    async def _read(self, cursor: bytes | None, last: bytes = b"+") -> _Batch | None:
        # Reading from the cursor's own event shows whether it, and so all after it, is still kept.
        events = await self._redis.xrange(keys.EVENTS, cursor, last, _BATCH_EVENTS) if cursor else []
        if cursor == _START:
            stream = await self._redis.xinfo_stream(keys.EVENTS) if events else None
            kept = stream is None or stream["entries-added"] == stream["length"]
        else:
            kept = bool(events) and events.pop(0)[0] == cursor
        if not kept:
            newest = await self._redis.xrevrange(keys.EVENTS, count=1)
            at = newest[0][0] if newest else _START
            return _Batch(at, b"id: %b\nevent: reset\ndata: {}\n\n" % at, True)
        if not events:
            return None
        await self._add_source_states([event for _, event in events if event[b"type"] == b"drone"])
        lines = (
            b"id: %b\nevent: %b\ndata: %b\n\n" % (at, each[b"type"], each[b"data"]) for at, each in events
        )
        return _Batch(events[-1][0], b"".join(lines))

    async def _add_source_states(self, events: list[dict[bytes, bytes]]) -> None:
        """Ingest writes a drone's events, and does not know whether it is registered or paused."""
        drones = [msgspec.json.decode(event[b"data"]) for event in events]
        records = await self._redis.hmget(SOURCES, [drone["id"] for drone in drones]) if drones else []
        for event, drone, record in zip(events, drones, records, strict=True):
            if record:
                state = Source.model_validate_json(record).state(drone["state"])
                event[b"data"] = encode({**drone, "state": state})


def _order(event_id: bytes) -> list[int]:
    return list(map(int, event_id.split(b"-")))
