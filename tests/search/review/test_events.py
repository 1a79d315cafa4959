import asyncio
import json
from contextlib import aclosing

import pytest

from skysweep.core.redis_client import url_of
from skysweep.search.store import keys
from skysweep.search.store.events import queue_event
from skysweep.server.api import events


@pytest.fixture
def broadcast(store, redis_settings, monkeypatch):
    monkeypatch.setattr(events, "_GATHER_S", 0)
    return events.Broadcast(url_of(redis_settings))


def send(store, numbers):
    with store.redis.pipeline() as pipe:
        for number in numbers:
            queue_event(pipe, "area", {"n": number})
        pipe.execute()


async def take(stream, count):
    """At least `count` events."""
    found = []
    while len(found) < count:
        parts = (await asyncio.wait_for(anext(stream), 20)).decode().strip().split("\n\n")
        fields = [dict(line.split(": ", 1) for line in part.splitlines()) for part in parts]
        found += [each for each in fields if "id" in each]
    return found


def numbers(found):
    return [json.loads(each["data"])["n"] for each in found]


def first_after(broadcast, last_event_id, count=1):
    async def read():
        async with aclosing(broadcast.listen(last_event_id)) as stream:
            return await take(stream, count)

    return asyncio.run(read())


def test_a_stream_resumes_with_no_gap_or_says_that_it_cannot(store, broadcast):
    (start,) = first_after(broadcast, None)
    send(store, range(1200))
    found = first_after(broadcast, start["id"], 1200)
    assert (start["event"], numbers(found)) == ("reset", list(range(1200)))
    assert first_after(broadcast, found[700]["id"], 499) == found[701:]
    store.redis.xtrim(keys.EVENTS, 5, approximate=False)
    for lost in start["id"], found[700]["id"], "9999999999999999999-0":
        assert [each["event"] for each in first_after(broadcast, lost)] == ["reset"]


def test_listeners_share_one_reader_and_a_stalled_one_loses_nothing(store, broadcast):
    def range_reads():
        return store.redis.info("commandstats")["cmdstat_xrange"]["calls"]

    async def listen():
        stalled, *prompt = streams = [broadcast.listen(None) for _ in range(21)]
        await asyncio.gather(*(take(each, 1) for each in streams))
        before = range_reads()
        for number in range(50):  # More batches than the reader keeps.
            send(store, [number])
            assert {numbers(await take(each, 1))[0] for each in prompt} == {number}
        assert range_reads() - before < 5 * 50
        assert numbers(await take(stalled, 50)) == list(range(50))
        for stream in streams:
            await stream.aclose()
        await asyncio.wait_for(
            asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True), 20
        )

    asyncio.run(listen())


def test_an_open_stream_pings_resets_when_purged_and_ends_with_redis(store, broadcast, monkeypatch):
    monkeypatch.setattr(events, "PING_S", 0.01)

    async def listen():
        send(store, [0])
        stream = broadcast.listen(None)
        await take(stream, 1)
        assert await anext(stream) == b"event: ping\ndata: {}\n\n"
        store.redis.delete(keys.EVENTS)
        send(store, [1])
        assert [each["event"] for each in await take(stream, 1)] == ["reset"]
        store.redis.set(keys.EVENTS, "no stream")
        assert {each async for each in stream} <= {b"event: ping\ndata: {}\n\n"}

    asyncio.run(asyncio.wait_for(listen(), 20))


def test_a_stream_ends_at_its_size_limit_and_resumes(store, broadcast, monkeypatch):
    monkeypatch.setattr(events, "MAX_STREAM_BYTES", 1000)
    send(store, range(600))

    async def whole_stream():
        return b"".join([each async for each in broadcast.listen("0-0")]).decode()

    last_id = asyncio.run(asyncio.wait_for(whole_stream(), 20)).rpartition("id: ")[2].split()[0]
    assert numbers(first_after(broadcast, last_id, 100)) == list(range(500, 600))
