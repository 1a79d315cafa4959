"""Slips of the hand, slow servers and colleagues at other desks."""

import pytest
from playwright.sync_api import expect

from skysweep.geo.earth import offset_to_position
from tests.search.tracking.world import SPLIT
from tests.server.web.desk import MARKUP
from tests.support import wait_for

_HOLD = """(ending) => {
  const plainFetch = fetch, gate = new Promise((resolve) => (window.letGo = resolve));
  window.fetch = async (url, options) => {
    if (!options?.method || !url.endsWith(ending)) return plainFetch(url, options);
    window.isHolding = true;
    const detail = await gate;
    return detail ? Response.json({ detail }, { status: 503 }) : plainFetch(url, options);
  };
}"""


class Held:
    """Keeps a page's changes to one route from the server, until they are let go or refused."""

    def __init__(self, desk, ending):
        self._desk = desk
        desk.page.evaluate(_HOLD, ending)

    def wait(self):
        self._desk.until("window.isHolding")

    def let_go(self, refusal=None):
        self.wait()
        self._desk.page.evaluate("(refusal) => letGo(refusal)", refusal)


@pytest.fixture
def three(fly):
    """Alerts 1, 2 and 3, in the queue's order."""
    for index, score in enumerate([0.9, 0.85, 0.8]):
        fly(f"d{index}", [(0, 0)], offset_to_position(SPLIT, 100 * index, 0), score=score, seconds=1)


def statuses(store):
    return [each.status for each in store.incidents([1, 2, 3]) if each]


def edit(api, number, action, **fields):
    seen = api.get(f"incidents/{number}").json()["properties"]["edit"]
    api.post(f"incidents/{number}/edits", json={"action": action, "edit": seen, **fields}).raise_for_status()


def drag_map(desk):
    box, mouse = desk.page.locator("#map canvas").bounding_box(), desk.page.mouse
    mouse.move(box["x"] + 300, box["y"] + 400)
    mouse.down()
    mouse.move(box["x"] + 360, box["y"] + 440, steps=4)
    mouse.up()


def test_typing_after_dragging_the_map_goes_into_the_form(three, sit, store):
    desk = sit()
    desk.open(1)
    desk.button("Draw a search area").click()
    drag_map(desk)
    desk.page.keyboard.type("Creek")
    expect(desk.page.locator("#picker").get_by_label("Name")).to_have_value("Creek")
    desk.press("Escape", "p")
    drag_map(desk)
    desk.page.keyboard.type("-16.8, 17.5")
    expect(desk.page.get_by_label("Latitude, longitude")).to_have_value("-16.8, 17.5")
    assert store.reviewed_ids() == []


def test_keys_pressed_while_a_dismissal_saves_keep_their_order(three, sit, store):
    desk = sit()
    desk.open(1)
    held = Held(desk, "/edits")
    for key in "d4j":
        desk.page.keyboard.press(key)
    held.let_go()
    expect(desk.page.get_by_role("dialog")).to_have_count(0)
    desk.press("c")
    wait_for(lambda: "confirmed" in statuses(store), 30)
    assert statuses(store) == ["dismissed", "confirmed", "new"]


def test_a_step_waits_for_a_form_and_other_keys_are_not_acted_on(three, sit, store):
    desk = sit()
    desk.open(1)
    held = Held(desk, "/edits")
    desk.press("a")
    desk.enter("Team 2")
    desk.page.keyboard.type("jr")
    held.let_go()
    desk.shows("#2")
    expect(desk.page.locator("#toast")).to_contain_text("were ignored")
    assert statuses(store) == ["assigned", "new", "new"]


def test_a_refusal_outlasts_the_next_success(three, sit):
    desk = sit()
    desk.open(1)
    held = Held(desk, "/incidents/1/edits")
    desk.press("c", "j", "c")
    held.let_go("Redis cannot be reached")
    desk.shows("#2Needs a team")
    expect(desk.page.locator("#toast .refusal")).to_contain_text("Could not confirm #1")


def test_a_new_operation_never_looks_cancelled(sit, api):
    desk = sit("Base", "operator")
    held = Held(desk, "/operation/new")
    desk.menu("Operation")
    desk.button("Start a new operation").click()
    desk.enter("Ridge")
    held.wait()
    for name in "Cancel", "Close":
        desk.button(name, desk.dialog).click(force=True, timeout=2000)
    for _ in range(3):  # A browser lets a page refuse only the first.
        desk.page.keyboard.press("Escape")
    expect(desk.dialog).to_contain_text("cannot be cancelled")
    desk.button("Wait in the background").click()
    expect(desk.page.locator("#toast")).to_contain_text("not cancelled")
    held.let_go()
    expect(desk.page.locator("#operation")).to_have_text("Ridge")


def test_a_form_that_fails_in_the_background_comes_back_with_its_text(three, sit):
    desk = sit()
    desk.open(1)
    held = Held(desk, "/edits")
    desk.press("n")
    desk.enter("Red coat")
    desk.button("Wait in the background").click()
    held.let_go("Redis cannot be reached")
    expect(desk.dialog.get_by_role("alert")).to_have_text("Redis cannot be reached")
    expect(desk.dialog.get_by_label("Note")).to_have_value("Red coat")
    desk.button("Cancel").click()
    expect(desk.page.locator("dialog")).to_have_count(0)


def test_the_picker_never_looks_cancelled(sit, store):
    desk = sit()
    held = Held(desk, "/incidents")
    desk.press("h")
    desk.enter("43.5, 16.4")
    held.wait()
    desk.page.keyboard.press("Escape")
    desk.button("Cancel").click(force=True, timeout=2000)
    desk.button("Draw a search area").click()
    expect(desk.page.locator("#picker")).to_contain_text("cannot be cancelled")
    held.let_go()
    desk.shows("#1")
    expect(desk.page.locator("#picker")).to_be_empty()


def test_a_merged_report_keeps_every_note_and_both_positions(three, sit, api):
    story = " ".join(f"Word{number}" for number in range(100))
    latitude, longitude = offset_to_position(SPLIT, 0, 45)
    api.post("incidents", json={"latitude": latitude, "longitude": longitude, "note": story})
    edit(api, 1, "note", text=MARKUP)
    edit(api, 4, "note", text="Called again")
    desk = sit()
    desk.open(1)
    desk.press("m")
    desk.enter("4")
    desk.shows("#4")
    expect(desk.page.locator("#notes q")).to_have_text(["Called again", MARKUP, story])
    assert desk.page.evaluate(
        "[...document.querySelectorAll('#notes, #notes *')].every(n => n.scrollHeight <= n.clientHeight + 1)"
    )
    expect(desk.page.locator("#position")).to_contain_text("43.50000, 16.40000")
    expect(desk.page.locator("#other-positions")).to_contain_text(f"{latitude:.5f}, {longitude:.5f}")


@pytest.mark.parametrize(("choice", "title"), [(None, "#2New alert"), ("Close both", "#2Rescued")])
def test_a_merge_closes_only_by_choice(three, sit, api, choice, title):
    edit(api, 2, "rescue")
    desk = sit()
    desk.open(1)
    desk.press("m")
    desk.dialog.get_by_role("button", name="#2").click()
    expect(desk.dialog).to_contain_text("#2 is rescued, but #1 is not")
    if choice:
        desk.dialog.get_by_label(choice).check()
    desk.button("Merge", desk.dialog).click()
    desk.shows(title)


def test_a_merge_is_refused_once_if_a_colleague_has_changed_the_other(three, sit, api, store):
    desk = sit()
    desk.open(1)
    desk.press("m")
    desk.page.keyboard.insert_text("2")
    edit(api, 2, "assign", team="Team 2")
    expect(desk.rows("assigned")).to_have_count(1)
    desk.press("Enter")
    expect(desk.dialog.get_by_role("alert")).to_contain_text("assign (Team 2) by operator")
    expect(desk.dialog.get_by_role("button", name="#2")).to_contain_text("Assigned to Team 2")
    assert len(store.incidents()) == 3
    desk.press("Enter")
    desk.shows("#2Assigned to Team 2")


def test_undo_names_a_colleagues_change_and_asks_and_the_colleague_is_told(three, sit, store):
    day, night = sit("Day desk"), sit("Night desk")
    day.open(1)
    day.press("c")
    expect(day.button("Undo confirm")).to_be_visible()
    night.open(1)
    night.press("n")
    night.enter("Broken leg")
    expect(day.button("Undo note")).to_be_visible()
    day.press("u")
    for text in "Night desk", "Broken leg":
        expect(day.dialog).to_contain_text(text)
    day.press("Escape")
    assert len(store.incident(1).review.notes) == 1
    day.press("u")
    day.button("Undo it").click()
    expect(night.page.locator("#toast .refusal")).to_contain_text("Broken leg")
    expect(night.page.locator("#toast")).not_to_contain_text("saved")
    expect(night.page.locator("#history q")).to_have_text("Broken leg")
    expect(day.button("Undo confirm")).to_be_visible()


def test_an_undo_that_was_overtaken_never_takes_back_something_else(three, sit, api, store):
    edit(api, 1, "confirm")
    desk = sit()
    desk.open(1)
    desk.press("u")
    expect(desk.dialog).to_contain_text("Confirmed")
    edit(api, 1, "note", text="Broken leg")
    for _ in range(2):
        desk.press("Enter")
        expect(desk.dialog.get_by_role("alert")).to_contain_text("has changed since you saw it")
    assert (store.incident(1).status, len(store.incident(1).review.notes)) == ("confirmed", 1)


@pytest.mark.parametrize("pause_ms", [0, 400])
def test_a_double_click_undoes_once(three, sit, store, pause_ms):
    desk = sit()
    desk.open(1)
    desk.press("c", "r")
    desk.shows("Rescued")
    desk.page.locator("[data-action=undo]").dblclick(delay=pause_ms)
    desk.shows("Needs a team")
    desk.press("n")  # Edits take effect in their order, so a second undo would come before this.
    desk.enter("Last")
    expect(desk.page.locator("#toast")).to_contain_text("Note saved")
    assert store.incident(1).status == "confirmed"
