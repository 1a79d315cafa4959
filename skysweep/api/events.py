"""The operation's changes as server-sent events."""

import json
from collections.abc import AsyncIterator
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from skysweep.incidents import keys
from skysweep.sources.registry import SOURCES, Source

EVENT_ID_PATTERN = r"^\d{1,19}-\d{1,19}$"

_KEEP_ALIVE_MS = 5000


async def event_stream(url: str, last_event_id: str | None) -> AsyncIterator[bytes]:
    """Events after `last_event_id`. A `reset` says that some are not available, so fetch everything."""
    redis: Any = Redis.from_url(url, protocol=2, socket_timeout=15)
    cursor = last_event_id.encode() if last_event_id else None
    try:
        yield b"retry: 1000\n\n"
        while True:
            # Reading from the cursor's own event shows whether it, and so all after it, is still kept.
            events = await redis.xrange(keys.EVENTS, min=cursor, count=500) if cursor else []
            if cursor != b"0-0" and (not events or events[0][0] != cursor):
                newest = await redis.xrevrange(keys.EVENTS, count=1)
                cursor, events = newest[0][0] if newest else b"0-0", []
                yield b"id: %b\nevent: reset\ndata: {}\n\n" % cursor
            if fresh := [(at, event) for at, event in events if at != cursor]:
                lines = [(at, event[b"type"], await _data(redis, event)) for at, event in fresh]
                yield b"".join(b"id: %b\nevent: %b\ndata: %b\n\n" % each for each in lines)
                cursor = fresh[-1][0]
            elif not await redis.xread({keys.EVENTS: cursor}, count=1, block=_KEEP_ALIVE_MS):
                yield b": keep-alive\n\n"
    except RedisError:
        return  # The client sees the stream end, and resumes it.
    finally:
        await redis.aclose()


async def _data(redis: Any, event: dict[bytes, bytes]) -> bytes:
    """Ingest writes a drone's events, and does not know whether it is registered or paused."""
    if event[b"type"] == b"drone":
        drone = json.loads(event[b"data"])
        if record := await redis.hget(SOURCES, drone["id"]):
            return json.dumps(
                {**drone, "state": Source.model_validate_json(record).state(drone["state"])}
            ).encode()
    return event[b"data"]
