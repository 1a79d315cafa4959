"""A dismissed or rescued incident hides nobody else, and stays quiet itself."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from skysweep.footage.transport.chunking import read_file
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.analysis.recording import RecordingAnalyser
from skysweep.pipeline.scan.parts import split
from skysweep.search.store import keys
from tests.search.review.test_edits import apply, hover
from tests.search.review.test_suppression import CLOSINGS, alerts
from tests.search.tracking.world import SPLIT, Pass, merge_all, unlocated

STILL = np.eye(2, 3)


@pytest.fixture(params=CLOSINGS, ids=lambda each: each[1].get("reason", "rescued"))
def verdict(request):
    return request.param


@pytest.fixture(params=["with a likeness", "stored without one"])
def close(request, store, verdict):
    """Gives incident 1 the verdict."""

    def close_first():
        incident = apply(store, 1, verdict[0], **verdict[1])
        if request.param == "stored without one":
            incident.review = structs.replace(incident.review, likeness=None)
            store.redis.hset(keys.INCIDENTS, 1, incident.encode())

    return close_first


@pytest.mark.parametrize(
    ("judged", "later", "east_m", "second"),
    [(0.2, 0.9, 0.5, 3), (0.2, 0.9, 1.5, 3), (0.2, 0.6, 1, 3), (0.85, 0.85, 4, 7), (0.85, 0.85, 7, 9)],
)
def test_someone_beside_it_alerts(store, close, judged, later, east_m, second):
    merge_all(store, hover(people_m=[(0, 0)], seconds=3, score=judged))
    close()
    merge_all(store, hover(people_m=[(east_m, 0)], seconds=second + 4, score=later)[second:])
    assert [each.sightings for each in alerts(store)] == [4]
    assert store.incident(1).sightings == 3


@pytest.mark.parametrize(
    ("judged", "later", "right_px", "second", "motion"),
    [
        (0.2, 0.9, 0, 1, STILL),
        (0.2, 0.9, 400, 1, None),
        (0.85, 0.85, 400, 1, None),
        (0.85, 0.85, 90, 7, STILL),
    ],
)
def test_someone_beside_it_alerts_with_no_position(store, close, judged, later, right_px, second, motion):
    merge_all(store, [unlocated(0, [(500, 500)], score=judged)])
    close()
    merge_all(store, [unlocated(second + n, [(500 + right_px, 500)], motion, later) for n in range(3)])
    assert [each.sightings for each in alerts(store)] == [3]


@pytest.mark.parametrize(("judged", "later", "east_m"), [(0.2, 0.9, 0), (0.85, 0.85, 4.5)])
def test_someone_beside_it_alerts_after_the_link_is_made_again(store, close, judged, later, east_m):
    merge_all(store, hover(people_m=[(0, 0)], score=judged))
    close()
    merge_all(store, hover(people_m=[(east_m, 0)], after_s=6, score=later))
    assert len(alerts(store)) == 1


def test_a_score_that_creeps_up_alerts(store, close):
    def look(second):
        return hover(people_m=[(0, 0)], seconds=second + 1, score=0.2 + 0.1 * second)[-1]

    merge_all(store, [look(0)])
    close()
    merge_all(store, map(look, range(1, 7)))
    assert len(alerts(store)) == 1


@pytest.mark.parametrize("score", [0.2, 0.55, 0.8])
@pytest.mark.parametrize("walks_m_s", [0, 1.3])
def test_it_stays_quiet_while_it_goes_on_being_seen(store, close, score, walks_m_s):
    looks = list(Pass("a", speed_m_s=0, seconds=25, score=score).looks([(-16, 0)], SPLIT, [(walks_m_s, 0)]))
    merge_all(store, looks[:1])
    close()
    merge_all(store, looks[:10] + looks[14:])
    assert [each.sightings for each in store.incidents()] == [21]


def test_it_stays_quiet_with_no_position_even_beside_someone_new(store, close):
    ground = np.array([[1, 0, 0], [0, 1, 150]])
    merge_all(store, [unlocated(0, [(500, 100)], score=0.25)])
    close()
    for second in range(1, 6):
        look = unlocated(second, [(500, 100 + 150 * second), (530, 100 + 150 * second)], ground, 0.25)
        thing, person = look.sightings
        merge_all(store, [replace(look, sightings=[thing, replace(person, score=0.9)])])
    assert {each.sightings: each.alert for each in store.incidents()} == {6: False, 5: True}


def test_it_stays_quiet_after_the_link_is_made_again(store, close):
    merge_all(store, hover(people_m=[(0, 0)]))
    close()
    merge_all(store, hover(people_m=[(0, 0)], seconds=30, after_s=6))
    assert [each.sightings for each in store.incidents()] == [34]


def test_dismissing_all_that_is_weak_in_a_real_scan_costs_no_alert(
    store, shared_data, redis_settings, tmp_path
):
    chunks = read_file(Path(shutil.copy(shared_data / "flights/alpha.mp4", tmp_path)), "alpha", pytest.fail)
    (part,) = split(chunks)
    looks = list(part.looks(RecordingAnalyser(Models(redis_settings, 1), part.first, pytest.fail)))

    def alerted(dismissed_under):
        store.redis.flushall()
        for look in looks:
            merge_all(store, [look])
            for each in store.incidents():
                if each.status == "new" and each.confidence < dismissed_under:
                    apply(store, each.id, "dismiss", reason="other")
        return {each.best_run.best for each in alerts(store)}

    undisturbed = alerted(0)
    assert len(undisturbed) >= 19
    assert alerted(0.3) >= undisturbed


@pytest.mark.parametrize(("source", "target"), [(1, 2), (2, 1)])
@pytest.mark.parametrize("other", ["alert", "report", "assigned"])
def test_a_merge_closes_nobody_unless_asked(store, desk, verdict, other, source, target):
    merge_all(store, hover(people_m=[(0, 0)]))
    closed = desk.edit(1, verdict[0], **verdict[1])
    if other == "report":
        desk.add(*SPLIT)
    else:
        merge_all(store, hover("b", [(15, 0)]))
    before = desk.edit(2, "assign", team="Team 2") if other == "assigned" else desk.get(2)
    names = "status", "reason", "team", "alert"
    both = desk.edit(source, "merge", into=target)
    assert [both[name] for name in names] == [before[name] for name in names]
    desk.edit(target, "undo")
    both = desk.edit(source, "merge", into=target, close=True)
    assert (both["status"], both["reason"]) == (closed["status"], closed["reason"])


def test_closing_is_refused_where_neither_is_closed(store, desk):
    merge_all(store, hover())
    assert desk.send(1, "merge", into=2, close=True).status_code == 409


def test_undoing_a_merge_does_not_close_a_later_pass(store, desk):
    merge_all(store, hover(people_m=[(0, 0)], score=0.2))
    desk.edit(1, "dismiss", reason="other")
    desk.add(*SPLIT)
    desk.edit(2, "merge", into=1)
    merge_all(store, hover("b", [(0, 0)], after_s=60, score=0.25))
    assert desk.get(1)["drones"] == ["a", "b"]
    assert desk.edit(1, "undo")["drones"] == ["a"]
    assert (desk.get(2)["status"], desk.get(2)["drones"]) == ("new", ["b"])


@pytest.mark.parametrize("closing", [*CLOSINGS, ("dismiss", {"reason": "object"})])
def test_the_merger_never_moves_an_alert_into_a_closed_incident(store, closing):
    merge_all(store, hover(people_m=[(0, 0)], seconds=10, score=0.2))
    apply(store, 1, closing[0], **closing[1])
    card = hover(people_m=[(0.5, 0)], seconds=10, after_s=-2, score=0.6)
    merge_all(store, card[:1])
    merge_all(store, card)
    assert len(alerts(store)) == 1
