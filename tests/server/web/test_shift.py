"""Coordinators at work."""

import re

import pytest
from playwright.sync_api import expect

from skysweep.geo.earth import offset_to_position
from skysweep.search.store import keys
from skysweep.search.store.incidents import queue_edited, queue_removal
from tests.search.tracking.world import SPLIT, merge_all, unlocated
from tests.server.web.desk import MARKUP, TABLET
from tests.support import wait_for


def east(metres):
    return offset_to_position(SPLIT, metres, 0)


def test_a_whole_shift_with_two_coordinators(sit, fly, api, store):
    day, night = sit("Day desk"), sit("Night desk")
    expect(day.page.locator("#queue")).to_contain_text("Nobody has been found yet")
    day.page.locator("h1").click()
    expect(day.page.locator("#sound")).to_have_text("Sound on")

    # An alert sounds once, however often the person is seen.
    fly("alpha", [(0, 0)])
    expect(day.page.locator("#news")).to_have_text("New alert #1: open it")
    fly("bravo", [(0, 0)], heading_deg=90)
    day.press("g")
    expect(day.page.locator("#runs")).to_contain_text("bravo")
    assert day.chimes == 1
    assert [pin["id"] for pin in day.drawn("people-pin")] == [1]

    # The evidence, and the position in each format.
    for view in "Enhanced", "Raw":
        expect(day.page.get_by_alt_text(f"{view} crop of #1")).not_to_have_js_property("naturalWidth", 0)
    day.press("w")
    expect(day.dialog.locator("img")).to_have_js_property("naturalWidth", 1920)
    with day.page.expect_response("**/frame?view=enhanced") as enhanced:
        day.dialog.get_by_label("Enhanced").check()
    assert enhanced.value.ok
    day.press("Escape", "v")
    day.until("document.querySelector('video')?.currentTime > 0")
    day.press("Escape")
    formats = api.get("incidents/1").json()["properties"]["coordinates"]
    for copier, text in zip(day.page.locator("#position button").all(), formats.values(), strict=True):
        expect(copier).to_contain_text(text)
        copier.click()
        day.until("await navigator.clipboard.readText() === given", text)

    # Both go to assign it. The slower one is told, and keeps what was typed.
    day.press("c")
    night.rows("confirmed").click()
    night.press("a")
    day.press("a")
    day.enter("Team 2")
    night.shows("Assigned to Team 2")
    night.enter("Team 5")
    expect(night.dialog.get_by_role("alert")).to_contain_text(re.compile("Team 2.*Day desk"))
    expect(night.dialog.get_by_label("Team")).to_have_value("Team 5")
    assert api.get("incidents/1").json()["properties"]["team"] == "Team 2"
    night.press("Enter")
    day.shows("Assigned to Team 5")

    night.press("n")
    night.enter(MARKUP)
    expect(day.page.locator("#notes q")).to_have_text(MARKUP)
    day.button("Export").click()
    assert "Team 5" in day.download("GPX")
    day.button("Export").click()
    assert "Team 5" in day.download("Report")

    # The link drops. Work is kept, and what was missed arrives, with one sound.
    day.link.cut()
    expect(day.page.locator("#notices")).to_contain_text("No connection to the server")
    day.press("n")
    day.enter("Stretcher needed")
    expect(day.dialog.get_by_role("alert")).to_contain_text("did not answer")
    night.press("r")
    night.shows("Rescued")
    fly("charlie", [(0, 0)], east(200))
    day.link.mend()
    day.shows("Rescued")
    expect(day.page.locator("#tallies")).to_have_text("1 to review0 to assign0 team sent1 rescued")
    expect(day.page.locator("#notices")).not_to_contain_text("No connection")
    day.press("Enter")
    expect(night.page.locator("#notes")).to_contain_text("Stretcher needed")
    assert day.chimes == 2

    # Neither a reconnection that must fetch everything, nor a reload, sounds again.
    day.link.cut()
    expect(day.page.locator("#connection")).to_have_text("Not connected")
    night.press("n")
    night.enter("At the road")
    expect(night.page.locator("#notes")).to_contain_text("At the road")
    store.redis.xtrim(keys.EVENTS, 1, approximate=False)
    day.link.mend()
    expect(day.page.locator("#notes")).to_contain_text("At the road")
    assert day.chimes == 2
    day.page.reload()
    expect(day.ready().rows("alert")).to_have_count(1)
    expect(day.page.locator("#news")).to_be_hidden()
    assert day.chimes == 0

    api.delete(f"tokens/{night.token_id}").raise_for_status()
    expect(night.page.get_by_label("Token")).to_be_visible()
    day.menu("Sign out")
    expect(day.page.get_by_label("Token")).to_be_visible()


def test_the_queue_is_ranked_and_holds_still(sit, fly, store):
    for index, score in enumerate([0.7, 0.9, 0.8]):
        fly(f"d{index}", [(0, 0)], east(100 * index), score=score, seconds=1)
    fly("faint", [(0, 0)], east(300), score=0.2, seconds=1)
    merge_all(store, [unlocated(0, [(500, 500)], score=0.95)])
    desk = sit()
    numbers = desk.page.locator("#queue strong")
    expect(numbers).to_contain_text(["#2", "#3", "#1", "#5", "#4"])

    # A verdict leaves the row where it is, so the next key goes to the row below.
    desk.press("j", "ArrowDown", "d", "3")
    desk.shows("#3Dismissed: an animal")
    expect(numbers).to_contain_text(["#2", "#3", "#1", "#5", "#4"])
    desk.press("u")
    desk.shows("#3New alert")
    desk.press("c", "r", "j")  # Faster than the server answers.
    desk.shows("#1New alert")
    expect(desk.rows("rescued")).to_contain_text(["#3"])
    desk.press("j")
    expect(desk.card).to_contain_text("No position")

    # A stronger alert arrives while the pointer is on its way to the first row.
    desk.page.evaluate("window.hand = setInterval(() => queue.dispatchEvent(new Event('pointermove')), 50)")
    fly("late", [(0, 0)], east(400), score=0.98)
    expect(desk.page.locator("#news")).to_contain_text("#6")
    desk.rows("alert").first.click()
    desk.shows("#2")
    desk.page.evaluate("clearInterval(hand)")
    desk.press("Shift")
    expect(desk.rows("alert").first).to_contain_text("#6")
    desk.shows("#2")

    # The merger finds that alert 2 is weak sighting 4. The card follows, and nothing sounds.
    chimes, kept = desk.chimes, store.incident(4)
    kept.runs += store.incident(2).runs
    with store.redis.pipeline() as pipe:
        queue_edited(pipe, kept)
        queue_removal(pipe, 2, 4)
        pipe.execute()
    desk.shows("#4New alert")
    assert (chimes, desk.chimes) == (1, 1)

    desk.press("?")
    expect(desk.dialog).to_contain_text("Mark rescued")
    desk.press("c", "Escape")  # No key acts behind a dialog.
    desk.shows("#4New alert")


def test_merge_split_move_and_add_by_hand(sit, fly, api):
    fly("alpha", [(0, 0)], score=0.2, seconds=1)
    fly(MARKUP, [(0, 0)], east(100))
    desk = sit()
    desk.open(2)
    expect(desk.page.locator("#runs")).to_contain_text(MARKUP)
    expect(desk.page.locator("#sound")).to_have_text("Sound on")
    desk.press("m")
    desk.dialog.get_by_role("button", name="#1").click()
    desk.button("Merge", desk.dialog).click()
    desk.shows("#1New alert")
    desk.drawn("people-pin", lambda pins: [pin["id"] for pin in pins] == [1])
    desk.press("/")
    desk.enter("2")
    expect(desk.page.locator("#toast")).to_have_text("#2 was merged into #1")

    desk.press("s")
    desk.dialog.get_by_label(MARKUP).check()
    desk.button("Split", desk.dialog).click()
    expect(desk.page.locator("#toast")).to_have_text("The other person is now #3")
    desk.shows("#1Weak sighting")

    desk.press("p")
    desk.enter("43 75 N, 16 24 E")
    expect(desk.page.locator("#picker [role=alert]")).to_contain_text("Give the latitude")
    desk.page.get_by_label("Latitude, longitude").fill("43°30.03'N 16°24.06'E")
    desk.press("Enter")
    expect(desk.page.locator("#position")).to_contain_text("43.50050, 16.40100")

    desk.press("h")
    desk.page.locator("#map canvas").click(position={"x": 300, "y": 400})
    clicked = desk.page.evaluate("app.chart.map.unproject([300, 400]).toArray()")
    desk.page.get_by_label("Note (optional)").fill("Phoned in")
    desk.press("Enter")
    desk.shows("#4")
    added = api.get("incidents/4").json()
    assert added["geometry"]["coordinates"] == pytest.approx(clicked, abs=2e-5)
    assert added["properties"]["notes"][0]["text"] == "Phoned in"
    assert desk.chimes == 0


def test_by_touch_an_alert_shows_through_its_cluster(sit, fly, api):
    fly("alpha", [(0, 0), (9, 0), (0, 9)])
    fly("bravo", [(0, 0)], east(3000), score=0.2, seconds=1)
    for number in 1, 2:
        api.post(f"incidents/{number}/edits", json={"action": "rescue", "edit": 0}).raise_for_status()
    desk = sit(screen=TABLET)
    (cluster,) = desk.drawn("people-pin", lambda pins: len(pins) == 1)
    assert (cluster["point_count"], cluster["rank"]) == (3, 0)
    desk.page.touchscreen.tap(cluster["x"], cluster["y"] - 19)
    pins = desk.drawn("people-pin", lambda pins: len(pins) > 1)
    assert min(pin["rank"] for pin in pins) == 0

    desk.rows("alert").tap()
    desk.button("Assign").tap()
    desk.dialog.get_by_label("Team").fill(MARKUP)
    desk.button("Assign", desk.dialog).tap()
    desk.shows(f"Assigned to {MARKUP}")
    desk.button("Dismiss").tap()
    desk.button("Our own team").tap()
    desk.shows("Dismissed: our own team")
    desk.button("Undo dismiss").tap()
    desk.shows("Assigned")
    desk.button("Close the card").tap()
    desk.button("Show all").tap()
    (weak,) = desk.drawn("weak-dot")
    desk.page.touchscreen.tap(weak["x"], weak["y"] + 6)
    desk.shows("#4Weak sighting")

    small = desk.page.evaluate(
        """[...document.querySelectorAll("button, input, summary")].filter((each) => each.checkVisibility())
        .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 40).map((each) => each.outerHTML)"""
    )
    assert small == []
    assert desk.page.evaluate("document.body.scrollWidth") == TABLET["viewport"]["width"]


def test_silence_shows_by_the_pages_own_clock(sit, fly):
    desk = sit(prepare=lambda page: page.clock.install())
    fly("alpha", [(0, 0)])
    tile = desk.rows("drones")
    expect(tile).to_contain_text("Live")
    desk.drawn("drones-footprint")
    desk.link.fall_silent()

    def later():
        desk.page.clock.fast_forward(20_000)
        return desk.page.locator("#connection").inner_text() == "Not connected"

    wait_for(later, 30)
    expect(tile).to_contain_text("Silent")
    desk.drawn("drones-arrow", lambda arrows: [each["text"] for each in arrows] == ["alpha: silent"])
    desk.drawn("drones-footprint", lambda shapes: not shapes)
    desk.link.mend()
    expect(desk.page.locator("#connection")).to_have_text("Connected")
