"""Base maps, coverage and search areas."""

import io
import json

import pytest
from PIL import Image
from playwright.sync_api import expect

from skysweep.core.settings.maps import MapSettings
from skysweep.geo.earth import Position, offset_to_position
from skysweep.search.store.backlog import Segment, queue_segment
from tests.search.tracking.world import SPLIT
from tests.server.web.desk import MARKUP
from tests.server.web.maps import write_maps
from tests.support import wait_for


@pytest.fixture
def settings(settings, tmp_path):
    return settings.model_copy(update={"maps": MapSettings(files=write_maps(tmp_path))})


def colour_at(desk, east_m, north_m):
    script = """(at) => {
      const [{ x, y }, box] = [app.chart.map.project(at), app.chart.map.getCanvas().getBoundingClientRect()];
      return { x: box.x + x - 3, y: box.y + y - 3, width: 6, height: 6 };
    }"""
    clip = desk.page.evaluate(script, offset_to_position(SPLIT, east_m, north_m).to_coordinates())
    patch = Image.open(io.BytesIO(desk.page.screenshot(clip=clip))).convert("RGB")
    return max(patch.getcolors())[1]  # The commonest, in case a grid line crosses it.


def test_base_maps_coverage_and_areas(sit, fly, api, store):
    fly("alpha", [])
    track = [offset_to_position(SPLIT, 45, north_m).to_coordinates() for north_m in (-20, 20)]
    places = dict.fromkeys(["session", "first", "last", "first_offset", "last_offset", "start_s"], 0)
    with store.redis.pipeline() as pipe:
        times = {"arrived_at": 1e9, "started_at": 1e9, "end_s": 8}
        queue_segment(pipe, Segment(drone="alpha", recording="r", track=track, **places, **times))
        pipe.execute()
    desk = sit()
    legend = desk.page.locator("#legend")
    expect(legend).to_contain_text("0.48 ha searched")
    expect(legend).to_contain_text("Tree cover is not modelled")
    expect(legend).to_contain_text("Awaits analysis")
    desk.drawn("deferred-line")
    expect(desk.page.locator("#attribution")).to_have_text("© Survey <office>")
    wait_for(lambda: colour_at(desk, -45, 0) == (0, 200, 0) and colour_at(desk, -28, 10)[2] > 40, 40)

    desk.button("Layers").click()
    desk.page.get_by_label("Base map").select_option(label="topo")
    desk.page.locator("#layers").get_by_label("Coverage").select_option("age")
    desk.press("Escape")
    expect(legend).to_contain_text("Under 15 min")
    wait_for(lambda: colour_at(desk, -45, 0) == (0xB9, 0xD5, 0xEA), 40)
    assert any("view=age" in url for url in desk.urls)
    desk.menu("Dark theme")
    wait_for(lambda: colour_at(desk, -45, 0) == (0x1B, 0x33, 0x47), 40)

    # A square that is half over the searched ground.
    desk.button("Draw a search area").click()
    desk.page.get_by_label("Name").fill(MARKUP)
    desk.button("Save area").click()
    expect(desk.page.locator("#picker [role=alert]")).to_contain_text("three corners")
    for corner_m in (-55, -15), (-15, -15), (-15, 10), (-55, 10), (-60, 0):
        at = offset_to_position(SPLIT, *corner_m).to_coordinates()
        point = desk.page.evaluate("(at) => ({ ...app.chart.map.project(at) })", at)
        desk.page.locator("#map canvas").click(position=point)
    desk.button("Undo corner").click()
    desk.button("Save area").click()
    expect(desk.page.locator("#areas")).to_contain_text(MARKUP)
    area = api.get("areas").json()["features"][0]["properties"]
    assert (area["area_ha"], area["covered_share"]) == pytest.approx((0.1, 0.5), rel=0.2)
    expect(desk.page.locator("#areas strong")).to_have_text(f"{int(area['covered_share'] * 100 + 1e-9)}%")

    desk.button(f"Gaps and options of {MARKUP}").click()
    assert len(json.loads(desk.download("GeoJSON"))["features"]) == 1
    gaps = desk.download("KML")
    desk.button("Delete this area").click()
    desk.button("Delete").click()
    expect(desk.page.locator("#areas li")).to_have_count(0)

    desk.button("Import a search area").click()
    for content in b"not a map", gaps.encode():
        desk.dialog.get_by_label("file").set_input_files({"name": "a.kml", "mimeType": "", "buffer": content})
        desk.button("Import").click()
        if content == b"not a map":
            expect(desk.dialog.get_by_role("alert")).to_contain_text("KML")
    expect(desk.page.locator("#areas strong")).to_have_text("0%")


def test_a_viewer_across_the_date_line_and_a_browser_with_no_webgl(sit, fly, api):
    fly("alpha", [(-12, 0), (12, 0)], Position(-16.8, 180))
    viewer = sit("Wall screen", "viewer")
    viewer.drawn("people-pin", lambda pins: {pin.get("id") for pin in pins} == {1, 2})
    viewer.press("j", "c", "d", "h")
    viewer.shows("New alert")
    viewer.button("Menu").click()
    for name in "Confirm", "Merge", "Add a person", "Draw a search area", "Tokens", "Add a drone":
        expect(viewer.button(name)).to_have_count(0)
    assert not any(url.endswith("/edits") for url in viewer.urls)

    # Typed positions: there and back in each form, and doubtful ones refused.
    parse = """async (texts) => {
      const { parsePosition } = await import("/static/format.js");
      return texts.map((text) => { try { return parsePosition(text) } catch { return null } });
    }"""
    good = ["-16.5, -179.25", " -16.5 -179.25", "16.5S 179.25W", "16°30'S 179°15'W", "16 30 0 s, 179 15 0 w"]
    assert viewer.page.evaluate(parse, good) == [[-179.25, -16.5]] * len(good)
    bad = [
        "",
        "16,5 179,25",
        "16,5",
        "91.5, 0.5",
        "-16.5 S, 3.5 E",
        "16 61 N, 3 0 E",
        "3.5 E, 16.5 N",
        "16 30 179 15",
    ]
    assert viewer.page.evaluate(parse, bad) == [None] * len(bad)
    viewer.page.close()

    old = """HTMLCanvasElement.prototype.getContext = () => null;
      Object.defineProperty(AudioContext.prototype, "state", { get: () => "suspended" })"""
    desk = sit(prepare=lambda page: page.add_init_script(old))
    expect(desk.page.locator("#map")).to_contain_text("cannot draw the map")
    expect(desk.page.locator("#sound")).to_contain_text("blocked")
    desk.press("j", "c")
    desk.shows("Needs a team")
    desk.problems = [each for each in desk.problems if "webgl" not in each.lower()]
