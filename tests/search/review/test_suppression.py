from dataclasses import replace

import numpy as np
import pytest

from skysweep.geo.earth import distance_m, offset_to_position
from tests.search.review.test_edits import apply, hover
from tests.search.tracking.world import SPLIT, Pass, box_at, merge_all, unlocated

ROCK = [(0, 0)]


def alerts(store):
    return [each for each in store.incidents() if each.alert and each.status == "new"]


def is_marked(store, person_m, within_m=1.0):
    return any(
        distance_m(each.position, offset_to_position(SPLIT, *person_m)) < within_m for each in alerts(store)
    )


def dismiss_rock(store, score=0.75):
    merge_all(store, hover(people_m=ROCK, score=score))
    apply(store, 1, "dismiss", reason="object")


def test_a_rock_stays_quiet_in_the_same_pass_the_next_and_for_other_drones(store):
    first = list(Pass("a", 0, (2, -1.5), 1, score=0.75).looks(ROCK))
    merge_all(store, first[:6])
    apply(store, 1, "dismiss", reason="object")
    back, other = (
        Pass("a", 180, (-1, 2), -1, 1e9 + 300, score=0.8),
        Pass("b", 90, (0, -3), 2, 1e9 + 900, score=0.7),
    )
    merge_all(store, [*first[6:], *back.looks(ROCK), *other.looks(ROCK)])
    (rock,) = store.incidents()
    assert (rock.status, len(rock.runs)) == ("dismissed", 4)


def test_a_rock_is_mostly_quiet_under_real_errors(store):
    woken = 0
    for seed in range(30):
        store.redis.flushall()
        rng = np.random.default_rng(seed)
        for number in range(2):
            drone = Pass(
                f"d{number}", rng.uniform(0, 360), rng.normal(0, 2, 2), rng.normal(0, 2), 1e9 + 300 * number
            )
            merge_all(store, drone.looks(ROCK, seed=seed + number))
            apply(store, 1, "dismiss", reason="object")
        woken += bool(alerts(store))
    assert woken <= 3


@pytest.mark.parametrize("person_m", [(1, 0), (0, -2), (3, 3)])
@pytest.mark.parametrize("puts_person_on_rock", [False, True])
def test_a_person_beside_the_rock_alerts_even_if_bias_puts_them_on_it(store, person_m, puts_person_on_rock):
    dismiss_rock(store)
    bias_m = np.negative(person_m) * puts_person_on_rock
    merge_all(store, hover("b", [*ROCK, person_m], after_s=300, score=0.75, gps_bias_m=bias_m))
    assert is_marked(store, person_m + bias_m, 0.5)
    assert store.incident(1).status == "dismissed"


def resized(looks, size_px):
    def resize(each):
        return replace(each, box=box_at(*np.reshape(each.box, (2, 2)).mean(0), size_px))

    return [replace(look, sightings=list(map(resize, look.sightings))) for look in looks]


@pytest.mark.parametrize(
    "looks",
    [
        hover("b", [(1, 0)], after_s=300, score=0.92),
        resized(hover("b", [(1, 0)], after_s=300, score=0.75), 60),
        hover("b", [(9, 0)], after_s=300, score=0.75),
        hover("a", [(5, 0)], seconds=9, score=0.75)[4:],
        hover("a", [(0.5, 0)], seconds=9, score=0.92)[4:],
        list(
            Pass("b", speed_m_s=0, started_at=1e9 + 300, seconds=5, score=0.75).looks(ROCK, SPLIT, [(1, 0)])
        ),
    ],
    ids=["clearer", "larger", "further", "same pass", "takes over its track", "walks"],
)
def test_a_person_alerts_where_the_rock_is_not_detected_if_anything_tells_them_apart(store, looks):
    dismiss_rock(store)
    merge_all(store, looks)
    assert len(alerts(store)) == 1


def test_a_person_who_comes_late_in_a_long_hover_alerts(store):
    dismiss_rock(store)
    merge_all(store, hover("b", ROCK, 20, 300, score=0.75))
    assert not alerts(store)
    merge_all(store, hover("b", ROCK, 21, 300, score=0.95))
    assert [each.best_run.best.score for each in alerts(store)] == [0.95]


def test_the_alert_shows_the_person_and_not_the_rock_whose_track_they_took(store):
    dismiss_rock(store)
    person = resized(hover("b", ROCK, 9, 300, score=0.74)[6:], 70)
    merge_all(store, [*hover("b", ROCK, 6, 300, score=0.75), *person])
    assert [each.best_run.best.score for each in alerts(store)] == [0.74]


def test_a_new_connection_is_not_taken_for_a_copy_for_ever(store):
    dismiss_rock(store)
    merge_all(store, hover("a", ROCK, 15, 5, score=0.75))
    assert not alerts(store)
    merge_all(store, hover("a", ROCK, 16, 5, score=0.95))
    assert len(alerts(store)) == 1


def test_a_dismissed_weak_sighting_does_not_silence_an_alert(store):
    dismiss_rock(store, 0.4)
    merge_all(store, hover("b", ROCK, after_s=300, score=0.55))
    assert len(alerts(store)) == 1


def test_a_rock_and_a_confirmed_person_side_by_side_raise_nothing_new(store):
    both = [*ROCK, (2, 0)]
    merge_all(store, hover(people_m=both))
    apply(store, 1, "dismiss", reason="object")
    apply(store, 2, "confirm")
    merge_all(store, [*hover(people_m=both, seconds=8), *hover("b", both, after_s=300, gps_bias_m=(1, 1))])
    assert [each.sightings for each in store.incidents([1, 2])] == [12, 12]


CLOSINGS = [("dismiss", {"reason": each}) for each in ("own_team", "animal", "other")] + [("rescue", {})]


@pytest.mark.parametrize(("action", "fields"), CLOSINGS)
@pytest.mark.parametrize("drone", "ab")
def test_other_verdicts_cover_the_pass_but_never_the_place(store, action, fields, drone):
    looks = hover(people_m=ROCK, seconds=8)
    merge_all(store, looks[:3])
    apply(store, 1, action, **fields)
    merge_all(store, looks)
    assert not alerts(store)
    merge_all(store, hover(drone, ROCK, after_s=60))
    assert is_marked(store, (0, 0))


def test_someone_lying_still_is_never_suppressed(store):
    for number in range(15):
        merge_all(store, hover("ab"[number % 2], ROCK, 2, 600 * number))
    assert is_marked(store, (0, 0))


def test_a_clearer_unlocated_sighting_leaves_a_dismissed_one(store):
    merge_all(store, [unlocated(0, [(99, 99)], score=0.72)])
    apply(store, 1, "dismiss", reason="object")
    merge_all(store, [unlocated(1, [(99, 99)], score=0.72)])
    assert not alerts(store)
    merge_all(store, [unlocated(second, [(99, 99)], score=0.95) for second in (2, 3)])
    assert [each.sightings for each in alerts(store)] == [2]


def test_importing_the_card_keeps_every_verdict(store):
    verdicts = [*CLOSINGS, ("dismiss", {"reason": "object"}), ("confirm", {}), ("assign", {"team": "Team 2"})]
    people_m = [(-18 + 6 * number, 5 * (number % 2)) for number in range(len(verdicts))]
    live = hover(people_m=people_m, seconds=15, score=0.72)
    merge_all(store, live)
    before = {n: apply(store, n, action, **fields).review for n, (action, fields) in enumerate(verdicts, 1)}
    card = hover(people_m=people_m, seconds=15, after_s=-2, score=0.95)  # Sharper, and by another clock.
    merge_all(store, [*live, *card, *card])
    assert {each.id: each.review for each in store.incidents()} == before
    assert {each.sightings for each in store.incidents()} == {30}


def test_the_card_does_not_wake_a_team_that_was_walking(store):
    def walk(after_s):
        return Pass("a", speed_m_s=0, seconds=25, started_at=1e9 + after_s).looks(
            [(-16, 0)], SPLIT, [(1.3, 0)]
        )

    merge_all(store, walk(0))
    apply(store, 1, "dismiss", reason="own_team")
    merge_all(store, walk(-2))
    assert not alerts(store)


def test_stretches_of_one_recording_analysed_out_of_order_add_nobody(store):
    looks = hover(people_m=[(0, 0), (1.5, 0)], seconds=12)
    merge_all(store, [*looks[:3], *looks[8:], *(replace(look, session=1) for look in looks[3:8])])
    assert [each.sightings for each in store.incidents()] == [12, 12]
