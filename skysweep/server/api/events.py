"""The operation's changes as server-sent events."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from skysweep.core.redis_client import StoreError
from skysweep.search.incidents.records import encode
from skysweep.search.store.events import Event, EventReader
from skysweep.sources.registry import Source

EVENT_ID_PATTERN = r"^[0-9]{1,19}-[0-9]{1,19}$"
PING_S = 5.0
MAX_STREAM_BYTES = 32 * 2**20
"""A stream ends after this much, as Ray Serve queues without limit for a stalled client. Others resume."""

_BATCH_EVENTS = 500
_KEPT_BATCHES = 32
_GATHER_S = 0.05
"""The pause after each batch, so that a busy fleet costs a listener twenty writes a second, not thousands."""

logger = logging.getLogger(__name__)


class _EncodedEvents(NamedTuple):
    last: bytes
    text: bytes
    is_reset: bool = False


class Broadcast:
    """One reader of Redis for all listeners, for as long as there are any.

    A listener holds only its place in the stream, so a slow one delays nobody.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._reader: _SharedReader | None = None

    async def listen(self, last_event_id: str | None) -> AsyncGenerator[bytes, None]:
        """Events after `last_event_id`. A `reset` says that some are not available, so fetch everything."""
        if self._reader is None or self._reader.ended:
            self._reader = _SharedReader(self._url)
        reader, cursor = self._reader, last_event_id.encode() if last_event_id else None
        reader.listeners += 1
        sent = 0
        try:
            yield b"retry: 1000\n\n"
            while not reader.ended and sent < MAX_STREAM_BYTES:
                arrival = reader.arrival
                if batch := await reader.after(cursor):
                    cursor, sent = batch.last, sent + len(batch.text)
                    yield batch.text
                    continue
                try:
                    async with asyncio.timeout(PING_S):
                        await arrival.wait()
                except TimeoutError:
                    yield b"event: ping\ndata: {}\n\n"
        except StoreError:
            return  # The client sees the stream end, and resumes it.
        finally:
            reader.listeners -= 1
            if not reader.listeners:
                reader.end()


class _SharedReader:
    def __init__(self, url: str) -> None:
        self._events = EventReader(url)
        self._cursor: bytes | None = None
        self._batches: dict[bytes | None, _EncodedEvents] = {}
        """The latest few, by the id of the event before each."""
        self.listeners, self.ended, self.arrival = 0, False, asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self._task.cancel()

    async def after(self, cursor: bytes | None) -> _EncodedEvents | None:
        """What a listener at `cursor` gets next. Only one who is new or far behind reads Redis for it."""
        if cursor is not None and (cursor == self._cursor or cursor in self._batches):
            return self._batches.get(cursor)
        # Stopping where the reader is brings the listener into step with it.
        last = self._cursor if cursor and self._cursor and _order(cursor) < _order(self._cursor) else None
        # A listener who hangs up mid-read must not take one of the shared connections along.
        return await asyncio.shield(self._read(cursor, last))

    async def _follow(self) -> None:
        try:
            with suppress(StoreError):
                while not self.ended:  # The client can swallow a cancellation that meets a reply.
                    if batch := await self._read(self._cursor):
                        self._publish(batch)
                        await asyncio.sleep(0 if batch.is_reset else _GATHER_S)
                    elif self._cursor:
                        await self._events.wait(self._cursor)
        except Exception:  # Nothing awaits this task, so the error would be lost.
            logger.exception("Events could not be sent to the map")
        finally:
            self.ended = True
            self.arrival.set()
            await self._events.close()

    def _publish(self, batch: _EncodedEvents) -> None:
        if batch.is_reset:  # Each listener then finds out from Redis whether its own place is still there.
            self._batches.clear()
        else:
            self._batches[self._cursor] = batch
        if len(self._batches) > _KEPT_BATCHES:
            del self._batches[next(iter(self._batches))]
        self._cursor = batch.last
        self.arrival.set()
        self.arrival = asyncio.Event()

    async def _read(self, cursor: bytes | None, last: bytes | None = None) -> _EncodedEvents | None:
        events = await self._events.after(cursor, last, _BATCH_EVENTS) if cursor else None
        if events is None:
            at = await self._events.newest_id()
            return _EncodedEvents(at, b"id: %b\nevent: reset\ndata: {}\n\n" % at, True)
        if not events:
            return None
        await self._add_source_states(events)
        text = b"".join(b"id: %b\nevent: %b\ndata: %b\n\n" % each for each in events)
        return _EncodedEvents(events[-1].id, text)

    async def _add_source_states(self, events: list[Event]) -> None:
        """Ingest writes a drone's events, and does not know whether it is registered or paused."""
        drones = {
            at: msgspec.json.decode(each.data) for at, each in enumerate(events) if each.kind == b"drone"
        }
        records = await self._events.sources([drone["id"] for drone in drones.values()])
        for (at, drone), record in zip(drones.items(), records, strict=True):
            if record:
                state = Source.model_validate_json(record).state(drone["state"])
                events[at] = events[at]._replace(data=encode({**drone, "state": state}))


def _order(event_id: bytes) -> list[int]:
    return list(map(int, event_id.split(b"-")))
