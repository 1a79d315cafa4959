import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.geo.view import Fix
from skysweep.lab.loadtest.scoring import position_of, score
from skysweep.search.incidents.evidence import confidence
from skysweep.search.incidents.looks import FrameLocation
from skysweep.search.store import keys
from tests.search.tracking.world import SPLIT, Pass, merge_all, unlocated

GROUP = [(0, 0), (0.9, 0.1), (0.3, 1.2), (2.4, -0.8), (-6, 5), (8, -7), (-9, -8)]
FLEET = [Pass("a", 0, (2.0, -1.5), 1), Pass("b", 90, (-1.5, 1.0), -1.5), Pass("c", 200, (0.5, 2.5), 2)]


def places(people_m, centre=SPLIT):
    return [offset_to_position(centre, *each) for each in people_m]


def properties(collection, name):
    return [each["properties"][name] for each in collection["features"]]


@pytest.mark.parametrize(
    "centre", [SPLIT, (-33.9, -70.6), (-16.8, 180), (65, -179.99999), (0, 0), (84.9, 10)]
)
def test_one_incident_a_person_anywhere_on_earth(store, centre):
    centre = Position(*centre)
    merged = merge_all(store, itertools.chain(*(drone.looks(GROUP, centre) for drone in FLEET)))
    result = score(merged, places(GROUP, centre))
    assert (len(merged["features"]), result.found, result.inside_radius) == (7, 7, 1)
    assert result.median_error_m < 1.2
    assert properties(merged, "drones") == [["a", "b", "c"]] * 7


def test_random_fleets_in_any_order_count_people_right(store):
    surplus, inside = [], []
    for seed in range(25):
        store.redis.flushall()
        rng = np.random.default_rng(seed)
        people_m = np.repeat(rng.uniform(-14, 14, (4, 2)), 3, axis=0) + rng.normal(0, 1.5, (12, 2))
        fleet = [
            Pass(name, rng.uniform(0, 360), rng.normal(0, 2, 2), rng.normal(0, 2), recall=0.85)
            for name in "abc"
        ]
        queues = [drone.looks(people_m, seed=seed + index) for index, drone in enumerate(fleet)]
        merged = merge_all(store, (next(queues[index]) for index in rng.permutation([0, 1, 2] * 13)))
        surplus.append(len(merged["features"]) - 12)
        inside.append(score(merged, places(people_m), within_m=12).inside_radius)
    assert min(surplus) == 0
    assert np.mean(surplus) < 0.5
    assert np.mean(inside) >= 0.88


def test_the_offset_keeps_apart_two_people_whom_bias_puts_on_one_spot(store):
    shared = [(-8, 0), (-5, 6), (9, 4), (3, -7), (-14, -9), (15, -4), (0, 11)]
    first, second = Pass("a", speed_m_s=0, seconds=3), Pass("b", gps_bias_m=(6, 0), speed_m_s=0, seconds=3)
    merged = merge_all(store, [*first.looks([*shared, (3, 0)]), *second.looks([*shared, (-3, 0)])])
    assert sorted(properties(merged, "drones")) == [["a"], *[["a", "b"]] * 7, ["b"]]


def test_many_looks_from_one_drone_do_not_shrink_the_radius(store):
    (hovered,) = properties(merge_all(store, Pass("a", speed_m_s=0, seconds=60).looks([(1, 1)])), "error_m")
    (joined,) = properties(merge_all(store, Pass("b", speed_m_s=0, seconds=3).looks([(1, 1)])), "error_m")
    assert hovered > 2.146 * 2
    assert 2.146 * 2 / 2**0.5 < joined < hovered


def test_a_second_pass_by_the_same_drone_adds_nobody(store):
    back = Pass("a", 180, (-1, 2), -1, started_at=1e9 + 300)
    assert len(merge_all(store, [*FLEET[0].looks(GROUP), *back.looks(GROUP)])["features"]) == 7


def test_a_walker_stays_one_incident_and_the_marker_follows(store):
    hover = Pass("a", speed_m_s=0, seconds=20, recall=0.85)
    merged = merge_all(store, hover.looks([(-14, 0), (0, 5)], velocities_m_s=[(1.4, 0), (0, 0)]))
    assert len(merged["features"]) == 2
    assert score(merged, places([(-14 + 1.4 * 19, 0), (0, 5)]), within_m=2).found == 2
    still, walker = sorted(
        (each["properties"] for each in merged["features"]), key=lambda each: len(each["trail"])
    )
    assert (still["speed_m_s"], still["trail"]) == (None, [])
    assert (walker["speed_m_s"], walker["heading_deg"]) == (
        pytest.approx(1.4, abs=0.2),
        pytest.approx(90, abs=8),
    )
    assert len(walker["trail"]) >= 6


def test_a_walker_whom_another_drone_finds_a_minute_later_is_merged_back(store):
    first, second = Pass("a", speed_m_s=0, seconds=8), Pass("b", speed_m_s=0, seconds=8, started_at=1e9 + 60)
    further = offset_to_position(SPLIT, 75, 22)
    looks = [*first.looks([(-5, 0)], SPLIT, [(1.25, 0)]), *second.looks([(-5, 0)], further, [(1.25, 0)])]
    (walker,) = merge_all(store, looks)["features"]
    assert (walker["id"], walker["properties"]["sightings"]) == (1, 16)
    assert b'{"id":2,"into":1}' in [event[b"data"] for _, event in store.redis.xrange(keys.EVENTS)]


def test_a_passing_walker_does_not_carry_off_the_marker_of_someone_lying_still(store):
    merge_all(store, Pass("a", speed_m_s=0, seconds=8).looks([(0, 0)]))
    later = Pass("b", speed_m_s=0, seconds=12, started_at=1e9 + 100)
    merged = merge_all(store, later.looks([(1, 1)], velocities_m_s=[(1.3, 0)]))
    assert score(merged, places([(0, 0), (15.3, 1)]), within_m=1.5).found == 2


def test_a_memory_card_of_a_flight_seen_live_adds_nobody_and_moves_nobody(store):
    people_m, velocities_m_s = [(-14, 0), (0, 5), (1.2, 5)], [(1.4, 0), (0, 0), (0, 0)]
    live = merge_all(store, Pass("a", speed_m_s=0, seconds=20).looks(people_m, SPLIT, velocities_m_s))
    card = Pass("a", speed_m_s=0, seconds=20, started_at=1e9 - 1).looks(
        people_m, SPLIT, velocities_m_s, seed=1
    )
    after = merge_all(store, card)
    assert sorted(properties(after, "id")) == sorted(properties(live, "id"))
    assert score(after, list(map(position_of, live["features"])), within_m=1.5).found == 3


def test_ground_flown_again_and_again_keeps_a_small_record(store):
    for number in range(30):
        merge_all(store, Pass("a", speed_m_s=0, seconds=2, started_at=1e9 + 60 * number).looks([(0, 0)]))
    (incident,) = store.incidents()
    assert (incident.sightings, len(incident.runs), store.redis.hlen(keys.PICTURES)) == (60, 10, 10)
    assert store.redis.hget(keys.PICTURES, incident.best_run.key) == b"jpeg"


def test_merging_a_look_again_changes_nothing(store):
    looks = [*FLEET[0].looks(GROUP), unlocated(0, [(100, 100)])]
    assert merge_all(store, looks) == merge_all(store, looks)
    assert store.drone("a").frames_analysed == 13


def test_mergers_side_by_side_lose_and_double_nothing(store):
    fleet = [list(Pass(f"d{index}", speed_m_s=0, seconds=10).looks(GROUP[3:])) for index in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda looks: merge_all(store, looks), fleet))
    assert [incident.sightings for incident in store.incidents()] == [60] * 4


def test_a_weak_sighting_is_kept_and_ranks_last(store):
    weak = Pass("a", speed_m_s=0, seconds=1, score=0.12)
    merged = merge_all(store, [*weak.looks([(12, 0)]), *Pass("b").looks([(-12, 0)])])
    assert properties(merged, "alert") == [True, False]
    assert distance_m(position_of(merged["features"][1]), places([(12, 0)])[0]) < 1


def test_looks_that_saw_nothing_lower_the_rank_but_never_withdraw_the_alert(store):
    before = merge_all(store, Pass("a", speed_m_s=0, seconds=1, score=0.9).looks([(0, 0)]))
    after = merge_all(store, Pass("b", speed_m_s=0, seconds=20).looks([]))
    assert properties(after, "confidence")[0] < 0.5 < properties(before, "confidence")[0]
    assert properties(after, "alert") == [True]


def test_one_clear_look_alerts_after_many_that_missed(store):
    merge_all(store, Pass("a", speed_m_s=0, seconds=1, score=0.15).looks([(0, 0)]))
    merge_all(store, Pass("b", speed_m_s=0, seconds=30).looks([]))
    glimpse = Pass("c", speed_m_s=0, seconds=1, score=0.85).looks([(0, 0)])
    assert properties(merge_all(store, glimpse), "alert") == [True]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=5), st.floats(0, 1), st.integers(0, 50))
def test_a_sighting_never_lowers_confidence_and_a_miss_never_raises_it(scores, more, misses):
    before = confidence(sorted(scores, reverse=True), len(scores), misses)
    assert confidence(sorted([*scores, more], reverse=True), len(scores) + 1, misses) >= before - 1e-12
    assert 0 < confidence(sorted(scores, reverse=True), len(scores), misses + 1) <= before < 1


def test_unlocated_people_are_followed_while_the_camera_moves(store):
    pan = np.array([[1.0, 0, -200], [0, 1, 0]])
    looks = [unlocated(t, [(1800 - 200 * t, 500), (1830 - 185 * t, 540)], pan) for t in (0, 1, 2)]
    looks += [unlocated(3, [], pan), unlocated(4, [(1000, 500), (1090, 540), (300, 900)], pan)]
    merged = merge_all(store, looks)
    assert [each["geometry"] for each in merged["features"]] == [None] * 3
    assert properties(merged, "sightings") == [4, 4, 1]
    assert properties(merged, "alert") == [True] * 3
    assert properties(merged, "error_m") == [None] * 3


def test_someone_unlocated_long_after_is_someone_else(store):
    assert len(merge_all(store, [unlocated(0, [(500, 500)]), unlocated(60, [(500, 500)])])["features"]) == 2


def test_people_whom_one_camera_saw_together_are_never_linked_by_a_chance_pattern(store):
    row = np.array([(0, 0), (4, 2), (10, 0.5)])
    merged = merge_all(store, Pass("a", seconds=30).looks([*row, *np.add(row, (2, 9))]))
    assert len(merged["features"]) == 6


def test_a_coarse_sighting_is_on_the_map_but_takes_nobody_elses(store):
    where = FrameLocation(1e9, coarse=Fix(SPLIT, 70, 0), caveats=("no camera angles",))
    coarse = [replace(unlocated(second, [(500, 500)]), location=where) for second in range(2)]
    merged = merge_all(store, [*coarse, *Pass("a").looks([(0, 0)])])
    rough, exact = sorted(merged["features"], key=lambda each: each["id"])
    assert (position_of(rough), rough["properties"]["caveats"]) == (SPLIT, ["no camera angles"])
    assert (rough["properties"]["sightings"], rough["properties"]["error_m"]) == (2, 150.2)
    assert exact["properties"]["drones"] == ["a"]
