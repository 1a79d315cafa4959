import time
from contextlib import ExitStack, closing
from dataclasses import replace

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from skysweep.core.http.server import serve_in_thread
from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.settings.search import SearchSettings
from skysweep.footage.transport.chunking import fingerprint
from skysweep.footage.video.files import encode_jpeg
from skysweep.search.coverage.grid import degrees_to_cells
from skysweep.search.coverage.sweep import Sweep
from skysweep.search.media.footage import remember_files
from skysweep.search.tracking.merger import Merger
from skysweep.server.api.app import create_app
from tests.search.tracking.world import SIZE, SPLIT, Pass
from tests.server.web.desk import LAPTOP, Desk
from tests.server.web.link import Link
from tests.support import TOKEN, write_counter_video
from tests.system.running import chromium

expect.set_options(timeout=30_000)

_CLIPBOARD = ["clipboard-read", "clipboard-write"]
_CROP = encode_jpeg(np.random.default_rng(0).integers(60, 120, (90, 90, 3), np.uint8), 90)


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def video(tmp_path_factory):
    return write_counter_video(
        tmp_path_factory.mktemp("web") / "flight.mp4", 14, 1, size=SIZE, preset="ultrafast"
    )


@pytest.fixture
def settings(redis_settings):
    return redis_settings.model_copy(update={"port": claim_port()})


@pytest.fixture
def api(settings, store):
    """The real application on a port of its own, and an operator's client for it."""
    url, headers = f"http://{LOOPBACK}:{settings.port}/api/v1", {"Authorization": f"Bearer {TOKEN}"}
    with (
        serve_in_thread(create_app(settings), LOOPBACK, settings.port, "the test"),
        httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=30) as client,
    ):
        yield client


@pytest.fixture
def fly(store, video):
    """One pass over people, as metres east and north. It searches a square of about half a hectare."""
    remember_files(store, [video], {video.name})

    def fly_over(drone, people_m, centre=SPLIT, **options):
        merger, filmed = Merger(store, SearchSettings()), {"id": fingerprint(video)}
        column, row = degrees_to_cells(centre.to_coordinates()).astype(int).tolist()
        sweep = Sweep(column - 10, row - 10, np.full((20, 20), 230, np.uint8))
        for look in Pass(drone, started_at=time.time() - 13, **options).looks(people_m, centre):
            sightings = [replace(each, picture=_CROP) for each in look.sightings]
            recording = look.recording.model_copy(update=filmed)
            merger.merge(replace(look, recording=recording, sightings=sightings, sweep=sweep))

    return fly_over


@pytest.fixture
def sit(browser, api, settings):
    """Signs in at a new browser, over a link of its own. It must meet no script error and no other host."""
    desks = []
    with ExitStack() as stack:

        def sit_down(name="Day desk", role="coordinator", screen=LAPTOP, prepare=lambda page: None):
            token = api.post("tokens", json={"name": name, "role": role}).raise_for_status().json()
            link = stack.enter_context(closing(Link(settings.port)))
            context = browser.new_context(permissions=_CLIPBOARD, reduced_motion="reduce", **screen)
            desks.append(desk := Desk(stack.enter_context(context)))
            desk.link, desk.token_id = link, token["id"]
            prepare(desk.page)
            desk.page.goto(link.url)
            desk.page.get_by_label("Token").fill(token["token"])
            desk.press("Enter")
            return desk.ready()

        yield sit_down
    for desk in desks:
        assert desk.problems == []
        assert [url for url in desk.urls if not url.startswith((f"{desk.link.url}/", "data:", "blob:"))] == []
