"""What it costs the page to pan with many incidents in view, while events arrive."""

import json
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.merge_speed import fill
from skysweep.core.http.server import serve_in_thread
from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.redis_client import connect
from skysweep.core.settings import load_settings
from skysweep.geo.earth import offset_to_position
from skysweep.search.review.actions import Move
from skysweep.search.review.editor import edit_incident
from skysweep.search.store.store import Store
from skysweep.server.access.links import sign_in_link
from skysweep.server.api.app import create_app
from skysweep.server.startup.stack import local_servers

_SETTLE = """async () => {
  const { page } = await import("/static/main.js");
  const drawn = () => page.chart?.map.queryRenderedFeatures({ layers: ["people-dot", "weak-dot"] }) ?? [];
  const inView = () => drawn().reduce((sum, each) => sum + (each.properties.point_count ?? 1), 0);
  while (inView() < page.replica.incidents.size) await new Promise((done) => setTimeout(done, 200));
  window.map = page.chart.map;
  return drawn().length;
}"""

_PAN = """async (seconds) => {
  for (let turn = 0; turn < seconds; turn++) {
    const moved = map.once("moveend");
    map.panBy([[40, -40, -40, 40][turn % 4], [30, -30][turn % 2]], { duration: 1000 }, { byUser: true });
    await moved;
  }
}"""


@contextmanager
def moving_incidents(store: Store, count: int, each_second: int) -> Iterator[list[int]]:
    """Each event moves a pin, so that the clusters must be worked out again. Gives the ids moved so far."""
    stop, moved, rng = threading.Event(), list[int](), np.random.default_rng(0)

    def work() -> None:
        due = time.monotonic()
        while not stop.wait((due := due + 0.1) - time.monotonic()):
            for number in rng.integers(1, count + 1, each_second // 10).tolist():
                incident = store.incident(number)
                assert incident.position is not None
                latitude, longitude = offset_to_position(incident.position, 1, 1)
                move = Move(action="move", edit=incident.edit, latitude=latitude, longitude=longitude)
                moved.append(edit_incident(store, "benchmark", number, move).id)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield moved
    finally:
        stop.set()
        thread.join()


def report(events: list[dict[str, Any]]) -> None:
    """By each thread's own clock, which leaves out waiting for the software renderer."""
    threads = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}

    def cpu_ms(name: str, thread: str) -> list[float]:
        found = (e for e in events if e["name"] == name and threads.get((e["pid"], e["tid"])) == thread)
        return [e["tdur"] / 1000 for e in found if "tdur" in e]

    times_us = [e["ts"] for e in events if e["name"] == "FireAnimationFrame"]
    seconds = (max(times_us) - min(times_us)) / 1e6
    frames, tasks = cpu_ms("FireAnimationFrame", "CrRendererMain"), cpu_ms("RunTask", "CrRendererMain")
    median_ms, high_ms = np.percentile(frames, [50, 95])
    worker_ms = sum(cpu_ms("RunTask", "DedicatedWorker thread"))
    click.echo(f"main thread, a frame: median {median_ms:.1f} ms, 95th percentile {high_ms:.1f} ms")
    click.echo(f"main thread, all else: {(sum(tasks) - sum(frames)) / seconds:.0f} ms a second")
    click.echo(f"main thread, longest task: {max(tasks):.1f} ms")
    click.echo(f"clustering in the worker: {worker_ms / seconds:.0f} ms a second")
    click.echo(f"drawing included: {len(frames) / seconds:.0f} frames a second")


def open_map(page: Page, link: str) -> int:
    """How many pins stand for the incidents, once all of those are in view."""
    page.goto(link)
    expect(page.locator("#connection")).to_have_text("Connected", timeout=120_000)
    return int(page.evaluate(_SETTLE))


@click.command(help=__doc__)
@click.option("--incidents", default=10_000, show_default=True)
@click.option("--events", default=50, show_default=True, help="A second.")
@click.option("--seconds", default=12, show_default=True)
def main(incidents: int, events: int, seconds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = load_settings(data_dir=folder, token="only-for-the-benchmark", port=claim_port())
        with local_servers(settings, durable=False) as stack, sync_playwright() as playwright:
            stack.wait_until_ready()
            fill(store := Store(connect(stack.settings)), incidents)
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
            )
            with serve_in_thread(create_app(stack.settings), LOOPBACK, settings.port, "the benchmark"):
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                pins = open_map(page, sign_in_link(settings))
                with moving_incidents(store, incidents, events) as moved:
                    page.evaluate(_PAN, 2)
                    browser.start_tracing(
                        categories=["devtools.timeline", "disabled-by-default-devtools.timeline"]
                    )
                    moved.clear()
                    started = time.monotonic()
                    page.evaluate(_PAN, seconds)
                    rate = len(moved) / (time.monotonic() - started)
                trace = json.loads(browser.stop_tracing())
                browser.close()
    click.echo(f"{incidents} incidents in view as {pins} pins, and {rate:.0f} events a second")
    report(trace["traceEvents"])


if __name__ == "__main__":
    main()
