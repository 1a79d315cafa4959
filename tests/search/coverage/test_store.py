import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skysweep.geo.earth import Position
from skysweep.search.coverage.grid import TILE_CELLS, WORLD_CELLS, cell_size_m
from skysweep.search.coverage.sweep import Sweep
from skysweep.search.coverage_map.picture import coverage_picture
from skysweep.search.coverage_map.summary import summarise
from tests.search.coverage.flying import cell_at, cover, look_with, patch, stored
from tests.search.tracking.world import SPLIT, merge_all

HERE = cell_at(0, 0)
FIJI = Position(-16.8, 180.0)


def quality(store):
    return pytest.approx(stored(store, *HERE)[0], abs=0.006)


def decoded(png):
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)


def colour_at(client, zoom, cell=HERE, view="quality"):
    (x, right), (y, down) = (divmod(int((each + 0.5) * 2.0 ** (zoom - 15)), TILE_CELLS) for each in cell)
    image = decoded(client.get(f"coverage/tiles/{zoom}/{x}/{y}.png", params={"view": view}).content)
    assert image.shape == (256, 256, 4)
    return f"#{bytes(image[down, right, 2::-1]).hex()}" if image[down, right, 3] else None


def test_hovering_for_an_hour_is_one_pass_and_takes_no_more_memory(store):
    cover(store, patch(0.6))
    sizes = {key: store.redis.memory_usage(key) for key in store.redis.scan_iter()}
    for second in range(0, 3600, 10):
        cover(store, patch(0.6), time=1e9 + second)
    assert quality(store) == 0.6
    assert {key: store.redis.memory_usage(key) for key in store.redis.scan_iter()} == sizes


@pytest.mark.parametrize(("drone", "later_s"), [("bravo", 0), ("alpha", 300), ("bravo", -300)])
def test_a_second_pass_adds_less_than_an_independent_one(store, drone, later_s):
    cover(store, patch(0.6))
    for second in range(3):
        cover(store, patch(0.5), drone, 1e9 + later_s + second)
    assert quality(store) == 0.6 + 0.4 * 0.5 * 0.4


def test_no_number_of_passes_gives_certainty(store):
    for index in range(40):
        cover(store, patch(0.8), f"drone{index % 5}", 1e9 + 100 * index)
    assert quality(store) == 0.864


def test_a_look_from_the_backlog_joins_its_own_pass(store):
    cover(store, patch(0.5))
    cover(store, patch(0.3), "bravo", 1e9 + 600)
    cover(store, patch(0.6), "alpha", 1e9 + 1)
    assert (quality(store), stored(store, *HERE)[1]) == (0.6 + 0.4 * 0.3 * 0.4, 1e9 + 600)


def test_a_glimpse_does_not_make_an_old_search_new(store):
    cover(store, patch(0.7))
    cover(store, patch(0.15), time=1e9 + 5000)
    assert stored(store, *HERE)[1] == 1e9


def test_a_clock_that_runs_ahead_does_not_keep_ground_fresh(store):
    cover(store, patch(), time=time.time() + 7200)
    assert stored(store, *HERE)[1] <= time.time()


def test_the_merger_counts_a_look_once(store):
    looks = [look_with(patch(0.4), time=1e9 + later_s) for later_s in (0, 500)]
    merge_all(store, looks)
    before = summarise(store), stored(store, *HERE)
    merge_all(store, looks)
    assert (summarise(store), stored(store, *HERE)) == before
    assert quality(store) == 0.4 + 0.6 * 0.4 * 0.4


def test_actors_that_cover_the_same_ground_lose_nothing(store):
    def fly(index):
        merge_all(
            store, [look_with(Sweep(HERE[0] + index, HERE[1], np.full((9, 1), 200, np.uint8)), f"d{index}")]
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fly, range(12)))
    assert [stored(store, HERE[0] + index, HERE[1] + 8)[0] for index in range(12)] == [200 / 255] * 12


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(-140, 10), st.integers(-140, 10), st.integers(1, 150), st.integers(1, 150))
def test_what_is_written_is_drawn_across_blocks_tiles_and_the_date_line(store, column, row, width, height):
    store.redis.flushall()
    seen = np.random.default_rng(width).random((height, width)) < 0.7
    seen[0, 0] = seen[-1, -1] = True
    cover(store, Sweep(column, WORLD_CELLS // 2 + row, seen * np.uint8(200)))
    png, (west, _, east, _) = coverage_picture(store)
    assert np.array_equal(decoded(png)[..., 3] > 0, seen)
    assert -180 <= west < 180
    assert east - west == pytest.approx(width * 360 / WORLD_CELLS, abs=2e-7)


@pytest.mark.parametrize("place", [SPLIT, FIJI, Position(69.6, -150)])
def test_the_summary_gives_the_searched_area(client, store, place):
    assert (client.get("coverage").json()["bounds"], coverage_picture(store)) == (None, None)
    cover(store, patch(0.2, (200, 200), place))
    cover(store, patch(0.7, (100, 100), place))
    summary = client.get("coverage").json()
    assert summary["searched_ha"] == pytest.approx(np.prod(cell_size_m(place.latitude)), abs=0.01)
    west, south, east, north = summary["bounds"]
    assert ((west + east) / 2, (south + north) / 2) == pytest.approx(place[::-1], abs=1e-4)
    assert summary["newest_look"] == "2001-09-09T01:46:40.000Z"
    assert "Tree cover is not modelled" in summary["note"]


def test_tiles_follow_the_legend_at_every_zoom_and_are_never_stale(client, store):
    legend = client.get("coverage").json()
    for level in legend["levels"]:
        cover(store, patch(level["min_quality"] + 0.1, (300, 300)))
        assert {colour_at(client, zoom) for zoom in (8, 11, 14, 15, 19, 24)} == {level["colour"]}
    assert colour_at(client, 0) is not None
    assert colour_at(client, 15, cell_at(900, 0)) is None
    assert colour_at(client, 12, view="age") == legend["ages"][-1]["colour"]
    cover(store, patch(0.7, (300, 300)), time=time.time())
    assert colour_at(client, 12, view="age") == legend["ages"][0]["colour"]
    store.redis.flushall()
    cover(store, patch(0.2, (300, 300)))
    assert colour_at(client, 12) == legend["levels"][0]["colour"]


@pytest.mark.parametrize(("tile", "status"), [("3/8/0", 404), ("25/0/0", 422), ("3/-1/0", 422)])
def test_a_tile_off_the_world_is_refused(client, tile, status):
    assert client.get(f"coverage/tiles/{tile}.png").status_code == status
