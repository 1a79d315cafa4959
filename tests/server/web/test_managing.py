"""An operator at the page."""

import re

from playwright.sync_api import expect

from tests.server.web.desk import MARKUP


def test_drones_tokens_and_the_operation(sit, fly, api):
    fly("alpha", [(0, 0)])
    desk = sit("Base", "operator")
    notices, name = desk.page.locator("#notices"), f"{MARKUP}/1"
    expect(notices).to_contain_text(api.get("status").json()["alarms"][0]["message"][1:])
    desk.rows("drones").click()
    expect(desk.page.locator("#drone-frame img")).to_have_js_property("naturalWidth", 960)

    desk.menu("Add a drone")
    desk.dialog.get_by_label("Name", exact=True).fill(name)
    desk.dialog.get_by_label("Video address").fill("gopher://camera")
    desk.press("Enter")
    expect(desk.dialog.get_by_role("alert")).not_to_be_empty()
    desk.dialog.get_by_label("Video address").clear()
    desk.press("Enter")
    desk.dialog.get_by_role("button", name="Push RTMP").click()
    desk.until("(await navigator.clipboard.readText()).startsWith('rtmp://127.0.0.1:1935/live/')")
    desk.press("Escape")
    desk.rows("drones").filter(has_text=name).click()
    desk.shows("Waiting for video")
    desk.button("Pause").click()
    desk.shows("Paused")
    desk.button("Remove").click()
    desk.button("Remove", desk.dialog).click()
    expect(desk.rows("drones")).to_have_count(1)

    desk.menu("Tokens")
    desk.button("New token").click()
    desk.enter("Night desk")
    expect(desk.dialog.get_by_alt_text("QR code")).not_to_have_js_property("naturalWidth", 0)
    bearer = {"Authorization": f"Bearer {desk.dialog.locator('code').last.inner_text()}"}
    assert api.get("me", headers=bearer).json() == {"name": "Night desk", "role": "coordinator"}
    desk.press("Escape")
    desk.button("Revoke Night desk").click()
    desk.button("Revoke").click()
    expect(desk.button("Revoke Night desk")).to_have_count(0)
    assert api.get("me", headers=bearer).status_code == 401
    desk.button("Close").click()

    def step(label, text=None):
        desk.menu("Operation")
        desk.button(label).click()
        if text:
            desk.dialog.get_by_label(re.compile("name", re.IGNORECASE)).fill(text)
        desk.button(label).click()

    step("Rename", MARKUP)
    expect(desk.page.locator("#operation")).to_have_text(MARKUP)
    step("Close the operation")
    expect(notices).to_contain_text("This operation is closed")
    expect(desk.button("Add a person")).to_have_count(0)
    step("Purge", "another name")
    expect(desk.dialog.get_by_role("alert")).to_contain_text("not this operation's name")
    desk.button("Cancel").click()
    step("Start a new operation", "Ridge")
    expect(desk.page.locator("#operation")).to_have_text("Ridge")
    expect(desk.page.locator("#queue")).to_contain_text("Nobody has been found yet")
    expect(notices).not_to_contain_text("closed")
