"""Actions and second opinions, as a coordinator sees them."""

import time

from playwright.sync_api import expect

from tests.pipeline.examination.scenes import examined, portrait, showing
from tests.search.tracking.world import Pass, merge_all


def test_someone_lying_leads_the_queue_and_a_doubted_alert_stays_on_the_map(sit, store):
    desk = sit()
    for number, (action, score) in enumerate([("standing", 0.95), ("lying", 0.72), ("sitting", 0.75)]):
        flight = Pass(f"drone{number}", speed_m_s=0, seconds=2, score=score, started_at=time.time() - 2)
        merge_all(store, showing(flight.looks([(15 * number - 15, 0)]), portrait(action)))
    expect(desk.rows("alert")).to_contain_text(["#1", "#3", "#2"])

    verdicts = iter([0.3, -4.0, 0.3])  # In order of confidence.
    examined(store, lambda picture: next(verdicts))
    expect(desk.rows("alert")).to_contain_text(["Lying still", "Standing"])
    expect(desk.rows("weak")).to_contain_text(["#3"])
    desk.open(2)
    expect(desk.page.locator("#action")).to_have_text("Lying still")
    expect(desk.page.locator("#opinion")).to_contain_text("Second opinion: sees a person")
    desk.open(3)
    expect(desk.page.locator("#opinion")).to_contain_text("doubts that this is a person")
    expect(desk.page.locator("#opinion")).to_contain_text("and an alert without it")
