import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from skysweep.core.errors import ConflictError, InputError
from skysweep.geo.coordinates import formats
from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.search.incidents.feature import IncidentPage, to_feature
from skysweep.search.review.actions import Action, NewIncident
from skysweep.search.review.detail import IncidentDetail
from skysweep.search.review.editor import add_incident, edit_incident
from skysweep.search.store import keys, merges
from tests.search.tracking.world import SPLIT, Pass, merge_all, unlocated

ACTION = TypeAdapter(Action)
TWO = [(-10, 0), (10, 0)]


def hover(drone="a", people_m=TWO, seconds=4, after_s=0, **options):
    return list(
        Pass(drone, speed_m_s=0, seconds=seconds, started_at=1e9 + after_s, **options).looks(people_m)
    )


def apply(store, number, action, **fields):
    fields.setdefault("edit", store.incident(number).edit)
    return edit_incident(store, "Day desk", number, ACTION.validate_python({"action": action, **fields}))


def test_a_shift_is_recorded_and_undone_step_by_step(store, desk, night_desk):
    merge_all(store, hover())
    states = [desk.get(1)]
    for who, action, fields in [
        (desk, "dismiss", {"reason": "animal"}),
        (night_desk, "reopen", {}),
        (desk, "confirm", {}),
        (desk, "note", {"text": " <b>=red</b> coat\n"}),
        (night_desk, "assign", {"team": "Team 2"}),
        (desk, "move", {"latitude": 43.5001, "longitude": 16.4}),
        (desk, "rescue", {}),
    ]:
        states.append(who.edit(1, action, **fields))
    last = states[-1]
    assert [each["status"] for each in states[:4]] == ["new", "dismissed", "new", "confirmed"]
    assert (last["status"], last["team"], last["reason"], last["edit"]) == ("rescued", "Team 2", None, 7)
    assert (last["notes"][0]["text"], last["coordinates"]["decimal"]) == (
        "<b>=red</b> coat",
        "43.50010, 16.40000",
    )
    assert [(each["by"], each["action"]) for each in last["history"][:2]] == [
        ("operator", "dismiss"),
        ("Night desk", "reopen"),
    ]
    TypeAdapter(IncidentDetail).validate_json(desk.http.get("/api/v1/incidents/1").content)
    TypeAdapter(IncidentPage).validate_json(desk.http.get("/api/v1/incidents").content)
    names = ["status", "reason", "team", "notes", "coordinates", "error_m", "caveats", "can_undo"]
    for before in reversed(states[:-1]):
        after = desk.edit(1, "undo")
        assert [after[name] for name in names] == [before[name] for name in names]
    assert len(after["history"]) == 14
    assert desk.send(1, "undo").json()["detail"] == "incident 1 has nothing to undo"


def test_an_incident_names_the_edit_that_undo_would_take_back(store, desk, night_desk):
    def named(incident):
        return incident["undoes"] and (incident["undoes"]["by"], incident["undoes"]["action"])

    merge_all(store, hover())
    desk.edit(1, "confirm")
    assert named(night_desk.edit(1, "note", text="Broken leg")) == ("Night desk", "note")
    assert named(desk.edit(1, "merge", into=2)) == ("operator", "merge")
    assert named(desk.edit(2, "undo")) is None
    assert named(desk.get(1)) == ("Night desk", "note")
    assert named(desk.edit(1, "undo")) == ("operator", "confirm")
    assert named(desk.edit(1, "undo")) is None


def test_a_stale_edit_is_refused_and_says_who_came_first(store, desk, night_desk):
    merge_all(store, hover())
    night_desk.edit(1, "assign", team="Team 2")
    refused = desk.send(1, "dismiss", reason="object", edit=0)
    assert refused.status_code == 409
    assert "assign (Team 2) by Night desk" in refused.json()["detail"]
    assert desk.send(2, "merge", into=1, into_edit=0).status_code == 409
    assert desk.edit(1, "note", text="late", edit=0)["status"] == "assigned"


@pytest.mark.parametrize(
    ("number", "fields", "status"),
    [
        (9, {"action": "confirm"}, 404),
        (10**30, {"action": "confirm"}, 404),
        (1, {"action": "merge", "into": 9}, 404),
        (1, {"action": "merge", "into": 1}, 422),
        (1, {"action": "dismiss"}, 422),
        (1, {"action": "note", "text": " "}, 422),
        (1, {"action": "note", "text": "x" * 1001}, 422),
        (1, {"action": "note", "text": "\ud800"}, 422),
        (1, {"action": "confirm", "request_id": "\ud800"}, 422),
        (1, {"action": "move", "latitude": 89, "longitude": 0}, 422),
        (1, {"action": "move", "latitude": float("nan"), "longitude": 0}, 422),
        (1, {"action": "split", "runs": ["absent"]}, 409),
        (1, {"action": "split", "runs": ["r1000000000:0.000:0:a"]}, 422),
        (1, {"action": "erase"}, 422),
        (1, {"action": "confirm", "edit": 10**30}, 409),
    ],
)
def test_a_bad_edit_changes_nothing(store, desk, number, fields, status):
    before = merge_all(store, hover())
    body, headers = json.dumps({"edit": 0, **fields}), {"Content-Type": "application/json"}
    assert (
        desk.http.post(f"/api/v1/incidents/{number}/edits", content=body, headers=headers).status_code
        == status
    )
    assert desk.page()["features"] == before["features"]


def test_a_request_sent_again_is_applied_once(store, desk):
    merge_all(store, hover())
    for action, fields in [("note", {"text": "a"}), ("merge", {"into": 2}), ("undo", {"edit": 1})]:
        fields = {"edit": desk.get(1)["edit"], "request_id": action, **fields}
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda _, a=action, f=fields: desk.edit(1, a, **f), range(4)))
        assert replies == [replies[0]] * 4
    assert [each["action"] for each in desk.get(1)["history"]] == ["note", "merge", "undo"]
    assert desk.add(43, 16, request_id="r") == desk.add(43, 16, request_id="r")


def test_edits_work_after_redis_has_forgotten_its_scripts(store, desk):
    merge_all(store, hover())
    store.redis.script_flush()
    assert desk.edit(1, "confirm")["status"] == "confirmed"


def test_someone_added_by_hand_needs_no_runs_and_hides_nobody(store, desk):
    added = desk.add(*SPLIT, note="by phone")
    assert (added["by_hand"], added["alert"], added["picture"], added["runs"]) == (True, True, None, [])
    merge_all(store, hover(people_m=[(0, 0)]))
    assert [(each["id"], each["misses"]) for each in desk.find()] == [(1, 0), (2, 0)]
    both = desk.edit(1, "merge", into=2)
    assert (both["id"], both["sightings"], both["notes"][0]["text"]) == (2, 4, "by phone")
    desk.edit(2, "undo")
    assert desk.edit(1, "undo")["status"] == "dismissed"


def test_a_merged_number_leads_on_but_takes_no_verdict(store, desk):
    merge_all(store, hover(people_m=[*TWO, (0, 8)]))
    desk.edit(1, "confirm")
    desk.edit(2, "dismiss", reason="object")
    assert desk.edit(1, "merge", into=2)["status"] == "confirmed"
    desk.edit(2, "merge", into=3)
    assert desk.get(1)["id"] == 3
    assert "merged into 3" in desk.send(1, "dismiss", reason="other").json()["detail"]
    assert desk.edit(1, "note", text="from the radio")["id"] == 3


def test_a_merge_never_drops_a_team(store, desk):
    merge_all(store, hover())
    for number in 1, 2:
        desk.edit(number, "assign", team=f"Team {number}")
    assert desk.send(1, "merge", into=2).status_code == 409


def test_the_merger_keeps_what_was_merged_split_and_moved(store, desk):
    first, second = hover(seconds=12), hover("b", seconds=12)
    merge_all(store, first[:3] + second[:3])
    (taken,) = [run["key"] for run in desk.get(1)["runs"] if run["drone"] == "b"]
    assert desk.edit(1, "split", runs=[taken])["history"][-1]["into"] == 3
    desk.edit(2, "merge", into=1)
    desk.edit(3, "move", latitude=43.501, longitude=16.4)
    merge_all(store, first[3:] + second[3:])
    assert {each["id"]: each["sightings"] for each in desk.find()} == {1: 36, 3: 12}
    assert [each["id"] for each in desk.find(latitude=43.501, longitude=16.4, radius_m=1)] == [3]


def test_a_moved_marker_still_holds_someone_who_walks_off(store, desk):
    looks = list(Pass("a", speed_m_s=0, seconds=25).looks([(-16, 0)], velocities_m_s=[(1.3, 0)]))
    merge_all(store, looks[:3])
    pin = offset_to_position(SPLIT, -13, 1)
    desk.edit(1, "move", latitude=pin.latitude, longitude=pin.longitude)
    merge_all(store, looks[3:])
    place = store.incident(1).place
    assert place.position == pin
    assert place.error_m > distance_m(pin, offset_to_position(SPLIT, -16 + 1.3 * 24, 0))


def test_a_reviewed_incident_is_never_merged_away(store, desk):
    first, second = Pass("a", speed_m_s=0, seconds=8), Pass("b", speed_m_s=0, seconds=8, started_at=1e9 + 60)
    later = list(second.looks([(-5, 0)], offset_to_position(SPLIT, 75, 22), [(1.25, 0)]))
    merge_all(store, [*first.looks([(-5, 0)], SPLIT, [(1.25, 0)]), later[0]])
    desk.edit(2, "confirm")
    merge_all(store, later)
    assert [(each["id"], each["status"]) for each in desk.find(drone="b")] == [(2, "confirmed")]


def test_unlocated_people_are_followed_through_merges_and_splits(store, desk):
    looks = [unlocated(second, [(100, 100), (900, 900)]) for second in range(4)]
    merge_all(store, looks[:1])
    desk.edit(1, "merge", into=2)
    merge_all(store, looks[:2])
    desk.edit(2, "split", runs=[desk.get(2)["runs"][0]["key"]])
    merge_all(store, looks[:3])
    assert {each["id"]: each["sightings"] for each in desk.find()} == {2: 3, 3: 3}
    desk.edit(2, "undo")
    desk.edit(2, "undo")
    merge_all(store, looks)
    assert {each["id"]: each["sightings"] for each in desk.find()} == {1: 4, 2: 4}


@pytest.mark.parametrize("looks", [hover(), [unlocated(second, [(9, 9)]) for second in range(4)]])
def test_an_edit_between_a_merges_read_and_its_write_survives(store, monkeypatch, looks):
    merge_all(store, looks[:3])
    queue, attempts = merges.queue_changes, []

    def interrupted(*arguments):
        if not attempts:
            apply(store, 1, "assign", team="Team 2")
        attempts.append(queue(*arguments))

    monkeypatch.setattr(merges, "queue_changes", interrupted)
    merge_all(store, looks[3:])
    assert (len(attempts), store.incident(1).review.team, store.incident(1).sightings) == (2, "Team 2", 4)


def test_edits_racing_mergers_lose_nothing_on_either_side(store):
    fleet = [hover(name, [(0, 0)], 40) for name in "abc"] + [[unlocated(t, [(9, 9)]) for t in range(40)]]
    merge_all(store, [looks[0] for looks in fleet])
    start = threading.Barrier(8)

    def fly(looks):
        start.wait()
        merge_all(store, looks)

    def write(number):
        start.wait()
        won = 0
        for count in range(10):
            apply(store, number, "note", text=str(count))
            try:
                apply(store, number, "confirm")
                won += 1
            except ConflictError:
                pass
        return won

    with ThreadPoolExecutor(8) as pool:
        flights, desks = pool.map(fly, fleet), pool.map(write, [1, 1, 2, 2])
        _, won = list(flights), list(desks)
    found = [(each.sightings, len(each.review.notes), each.edit) for each in store.incidents([1, 2])]
    assert found == [(120, 20, 20 + sum(won[:2])), (40, 20, 20 + sum(won[2:]))]


def state(store):
    """What undo restores, after checking that every index agrees with the records."""
    incidents = store.incidents()
    ids = [each.id for each in incidents]
    assert [json.loads(each) for each in store.queries.features(ids)] == [
        to_feature(each) for each in incidents
    ]
    assert set(map(int, store.redis.zrange(keys.RANKS, 0, -1))) == set(ids)
    assert set(map(int, store.redis.zrange(keys.PLACES, 0, -1))) == {
        each.id for each in incidents if each.place
    }
    assert set(store.reviewed_ids()) == {each.id for each in incidents if each.edit}
    assert set(store.confirmed_ids()) == {e.id for e in incidents if e.status not in ("new", "dismissed")}
    return {
        each.id: (
            each.review,
            sorted(run.key for run in each.runs),
            each.position and each.position.to_coordinates(),
        )
        for each in incidents
    }


ACTIONS = [
    "confirm",
    "dismiss",
    "assign",
    "rescue",
    "reopen",
    "note",
    "move",
    "merge",
    "merge",
    "split",
    "split",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(
    st.lists(
        st.tuples(st.sampled_from(ACTIONS), st.integers(0, 11), st.integers(0, 11)), min_size=4, max_size=14
    )
)
def test_any_edits_keep_every_sighting_and_number_and_undo_restores_each_state(store, steps):
    store.redis.flushall()
    merge_all(store, [*hover(seconds=1), *hover("b", seconds=1), unlocated(0, [(9, 9)])])
    add_incident(store, "Day desk", NewIncident(latitude=43.6, longitude=16.4))
    done = []
    for action, first, second in steps:
        before, ids = state(store), sorted(state(store))
        number = ids[first % len(ids)]
        runs = before[number][1] or ["none"]
        fields = {
            "dismiss": {"reason": ["object", "animal"][second % 2]},
            "assign": {"team": f"Team {second % 2}"},
            "note": {"text": str(second)},
            "move": {"latitude": second, "longitude": 180},
            "merge": {"into": ids[second % len(ids)]},
            "split": {"runs": [runs[second % len(runs)]]},
        }
        try:
            done.append((apply(store, number, action, **fields.get(action, {})).id, before))
        except InputError:
            assert state(store) == before
        assert sum(each.sightings for each in store.incidents()) == 5
        assert all(store.incident(each).id in state(store) for each in range(1, 5))
    for number, before in reversed(done):
        apply(store, number, "undo")
        assert state(store) == before


def test_coordinates():
    assert formats(Position(-33.9999999, -70.6))["degrees_minutes"] == "34°00.000'S 70°36.000'W"
    assert formats(Position(0, 3)) == {
        "decimal": "0.00000, 3.00000",
        "degrees_minutes": "0°00.000'N 3°00.000'E",
        "utm": "31N 500000E 0N",
        "mgrs": "31N EA 00000 00000",
    }
    assert formats(Position(60.1, 4))["utm"].startswith("32V ")


@given(st.floats(-85, 85), st.floats(-180, 180))
def test_utm_and_mgrs_agree(latitude, longitude):
    written = formats(Position(latitude, longitude))
    (zone, *metres), (square_zone, _, *digits) = written["utm"].split(), written["mgrs"].split()
    assert zone == square_zone
    for whole, last in zip(metres, digits, strict=True):
        assert (int(whole[:-1]) - int(last) + 1) % 100_000 <= 2
