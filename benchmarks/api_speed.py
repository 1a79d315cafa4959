"""How fast a real `skysweep up` answers queries and passes events on, with many incidents stored."""

import asyncio
import math
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

import aiohttp
import click
import numpy as np

from benchmarks.merge_speed import CENTRE, STORED_APART_M, fill
from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.redis_client import connect
from skysweep.core.running import find_api, find_operation
from skysweep.core.settings import Settings, load_settings
from skysweep.geo.earth import offset_to_position
from skysweep.search.store.store import Store

_RADIUS_M = 100
_EVENTS = 40


@contextmanager
def running_up() -> Iterator[Settings]:
    """In a data folder of its own, which is then deleted."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "skysweep", "up", "--data-dir", folder, "--port", str(claim_port())]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as up:
            try:
                assert up.stdout is not None
                printed = ""
                while "/signin?token=" not in printed:
                    if not (line := up.stdout.readline()):
                        raise click.ClickException(f"`up` did not start: {printed}")
                    printed += line
                yield find_operation(load_settings(data_dir=folder))
            finally:
                up.send_signal(signal.SIGINT)
                up.communicate()


def report(name: str, seconds: list[float]) -> None:
    median_ms, high_ms, most_ms = np.percentile(seconds, [50, 95, 100]) * 1000
    click.echo(
        f"{name}: median {median_ms:.1f} ms, 95th percentile {high_ms:.1f} ms, slowest {most_ms:.1f} ms"
    )


async def time_queries(http: aiohttp.ClientSession, name: str, queries: list[dict[str, float]]) -> None:
    seconds, found = [], []
    for query in queries:
        started = time.perf_counter()
        async with http.get("incidents", params=query) as reply:
            body = await reply.read()
        seconds.append(time.perf_counter() - started)
        found.append(body.count(b'"Feature"'))
    report(f"{name} ({np.mean(found):.0f} found)", seconds)


async def time_events(http: aiohttp.ClientSession, listeners: int) -> None:
    """From sending an edit until the last listener has its event."""

    async def hear(stream: aiohttp.ClientResponse, text: bytes) -> None:
        async for line in stream.content:
            if text in line:
                return
        raise click.ClickException("an event stream ended")

    async with AsyncExitStack() as stack:
        streams = [await stack.enter_async_context(http.get("events")) for _ in range(listeners)]
        await asyncio.gather(*(hear(each, b"event: reset") for each in streams))
        seconds = []
        for number in range(1, _EVENTS + 1):
            note, started = {"action": "note", "text": f"mark {number}."}, time.perf_counter()
            async with http.post(f"incidents/{number}/edits", json=note):
                await asyncio.gather(*(hear(each, note["text"].encode()) for each in streams))
            seconds.append(time.perf_counter() - started)
    report(f"an event to {listeners} listeners", seconds)


async def measure(settings: Settings, incidents: int, queries: int, listeners: int) -> None:
    port, token = find_api(settings)
    side_m, rng = math.sqrt(incidents) * STORED_APART_M, np.random.default_rng(0)
    centres = [
        offset_to_position(CENTRE, *each)._asdict() for each in rng.random((queries, 2)) * [side_m, -side_m]
    ]
    async with aiohttp.ClientSession(
        f"http://{LOOPBACK}:{port}/api/v1/",
        headers={"Authorization": f"Bearer {token}"},
        connector=aiohttp.TCPConnector(limit=0),
        raise_for_status=True,
    ) as http:
        await time_queries(
            http, f"within {_RADIUS_M} m", [{**each, "radius_m": _RADIUS_M} for each in centres]
        )
        await time_queries(http, "nearest", [{**each, "nearest": 10} for each in centres])
        await time_queries(http, "the first page", [{}] * 5)
        await time_events(http, listeners)


@click.command(help=__doc__)
@click.option("--incidents", default=100_000, type=click.IntRange(_EVENTS))
@click.option("--queries", default=500)
@click.option("--listeners", default=100)
def main(incidents: int, queries: int, listeners: int) -> None:
    with running_up() as settings:
        store = Store(connect(settings))
        fill(store, incidents)
        click.echo(f"{incidents} incidents take {store.redis.info('memory')['used_memory_human']} in Redis")
        asyncio.run(measure(settings, incidents, queries, listeners))


if __name__ == "__main__":
    main()
