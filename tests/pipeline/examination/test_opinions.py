import json
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.settings import load_settings
from skysweep.core.settings.models import FETCHED_OPINION
from skysweep.pipeline.examination import service
from skysweep.pipeline.examination.examiner import Examiner
from skysweep.search.review.actions import Dismiss, SetStatus
from skysweep.search.review.editor import edit_incident
from skysweep.search.store import keys
from skysweep.vision.opinion import load_opinion
from skysweep.vision.types import Weather
from tests.pipeline.examination.scenes import by_brightness, examined, grey, showing
from tests.search.tracking.world import Pass, merge_all

ROCK, PERSON = grey(0), grey(255)


def looks(*pictures, at_m=(0, 0), drone="alpha", seconds=2, score=0.75, **options):
    return list(
        showing(Pass(drone, speed_m_s=0, seconds=seconds, score=score, **options).looks([at_m]), *pictures)
    )


def test_doubt_lowers_an_alert_and_deletes_nothing(store):
    merge_all(store, looks(ROCK, at_m=(-15, 0)) + looks(PERSON, at_m=(15, 0), drone="bravo"))
    assert len(store.alert_ids()) == 2
    person, rock = examined(store, by_brightness)
    assert (person["alert"], person["second_opinion"]["verdict"]) == (True, "agrees")
    assert person["confidence"] > person["second_opinion"]["confidence_before"]
    assert (rock["alert"], rock["status"], rock["sightings"]) == (False, "new", 2)
    assert rock["second_opinion"]["verdict"] == "doubts" and rock["second_opinion"]["lowered_alert"]
    assert rock["confidence"] < 0.3 < 0.7 < rock["second_opinion"]["confidence_before"]
    assert store.alert_ids() == [person["id"]]
    told = [
        json.loads(fields[b"data"])
        for _, fields in store.redis.xrange(keys.EVENTS)
        if fields[b"type"] == b"incident"
    ]
    assert [each["properties"] for each in told if each["id"] == rock["id"]][-1] == rock


def test_one_believed_picture_is_enough(store):
    merge_all(store, looks(ROCK, PERSON, ROCK, seconds=3))
    assert [each["alert"] for each in examined(store, by_brightness)] == [True]


def test_the_same_rock_again_stays_low_but_a_much_better_picture_alerts_before_it_is_judged(store):
    flight = looks(ROCK, seconds=6)
    merge_all(store, flight[:2])
    examined(store, by_brightness)
    merge_all(store, flight[2:4])
    assert not store.alert_ids()
    merge_all(store, looks(PERSON, drone="bravo", score=0.93, seconds=1))
    assert len(store.alert_ids()) == 1


@pytest.mark.parametrize("thermal", [0, 1])
def test_an_alert_from_another_drone_is_never_hidden_behind_a_doubted_rock(store, thermal):
    merge_all(store, looks(ROCK, score=0.8))
    examined(store, by_brightness)
    weather = Weather(0, 0, 0, thermal)
    merge_all(store, [replace(each, weather=weather) for each in looks(PERSON, drone="bravo", score=0.72)])
    assert store.alert_ids() == [1]
    assert [each["alert"] for each in examined(store, by_brightness)] == [True]


def test_live_a_later_picture_can_undo_a_doubt(store):
    examiner, alerts = Examiner(store, 0.7, by_brightness), []
    for look in looks(ROCK, PERSON):
        merge_all(store, [look])
        examiner.step("opinions")
        alerts.append(store.alert_ids())
    assert alerts == [[], [1]]


def test_a_coordinators_word_outranks_it(store):
    merge_all(store, looks(ROCK))
    (rock,) = examined(store, by_brightness)
    assert edit_incident(store, "Day desk", rock["id"], SetStatus(action="confirm", edit=0)).alert


def test_it_is_not_asked_about_heat_specks_the_faint_or_the_dismissed(store):
    merge_all(store, [replace(each, weather=Weather(0, 0, 0, 1)) for each in looks(ROCK, at_m=(-20, 0))])
    merge_all(store, looks(ROCK, at_m=(0, 0), drone="bravo", score=0.3))
    for look in looks(ROCK, at_m=(20, 0), drone="charlie"):
        merge_all(store, [replace(look, sightings=[replace(look.sightings[0], box=(0, 0, 8, 12))])])
    merge_all(store, looks(ROCK, at_m=(0, 13), drone="delta"))
    edit_incident(store, "Day desk", 4, Dismiss(action="dismiss", reason="object", edit=0))
    assert [each["second_opinion"] for each in examined(store, pytest.fail)] == [None] * 4


@pytest.mark.parametrize(("shift", "most"), [(0.3, 1), (-4.0, 3)])
def test_its_cost_follows_candidates_and_not_looks(store, shift, most):
    asked, examiner = [], Examiner(store, 0.7, lambda picture: asked.append(picture) or shift, postures=False)
    for look in looks(PERSON, seconds=12):
        merge_all(store, [look])
        examiner.step("opinions")
    assert len(asked) == most


def test_the_strongest_new_candidate_is_first(store):
    for index, score in enumerate([0.6, 0.9, 0.75]):
        merge_all(store, looks(PERSON, at_m=(15 * index - 15, 0), drone=f"d{index}", score=score, seconds=1))
    Examiner(store, 0.7, by_brightness).step("opinions")
    assert [each.id for each in store.incidents() if each.shift is not None] == [2]


def test_a_failing_model_loses_nothing(store):
    def fail(picture):
        raise ServiceError("Triton is down")

    merge_all(store, looks(ROCK))
    with pytest.raises(ServiceError):
        Examiner(store, 0.7, fail).step("opinions")
    assert store.alert_ids() == [1]
    assert [each["alert"] for each in examined(store, by_brightness)] == [False]


def test_looks_and_edits_that_come_while_it_thinks_are_kept(store):
    first, second = looks(PERSON)

    def slow(picture):
        merge_all(store, [second])
        edit_incident(store, "Day desk", 1, SetStatus(action="confirm", edit=0))
        return 0.3

    merge_all(store, [first])
    Examiner(store, 0.7, slow).step("opinions")
    (person,) = store.incidents()
    assert (person.sightings, person.status, person.shift) == (2, "confirmed", 0.3)


@pytest.mark.parametrize("purged", [False, True])
def test_nothing_is_written_after_a_close_or_a_purge(store, purged):
    def slow(picture):
        store.redis.delete(*store.contents.names()) if purged else store.operation.change(state="closed")
        return -4.0

    merge_all(store, looks(ROCK))
    Examiner(store, 0.7, slow).step("opinions")
    assert not store.contents.names() if purged else store.alert_ids() == [1]


def test_up_examines_in_the_background(store, redis_settings, monkeypatch):
    monkeypatch.setattr(service, "open_opinion", lambda *_: by_brightness)
    with service.examining(redis_settings):
        merge_all(store, looks(ROCK))
        deadline = time.monotonic() + 30
        while store.alert_ids() and time.monotonic() < deadline:
            time.sleep(0.02)
    assert not store.alert_ids()


@given(st.floats(0.01, 1), st.lists(st.floats(0, 2), min_size=1, max_size=200))
def test_work_stays_within_its_share_and_one_burst(share, works_s):
    now_s, budget = 0.0, service.Budget(share, 0.0)
    for work_s in works_s:
        now_s += work_s + budget.rest_s(now_s, now_s + work_s)
    assert sum(works_s) <= share * now_s + 5.001


def test_by_default_only_the_measured_model_is_used_and_only_behind_the_shipped_detector(tmp_path):
    def chosen(**models):
        return load_settings(models=models).models.opinion_folder(tmp_path)

    assert chosen() is None
    (tmp_path / FETCHED_OPINION).mkdir(parents=True)
    (tmp_path / FETCHED_OPINION / "opinion.onnx").touch()
    (tmp_path / "detector.json").touch()
    assert chosen() == tmp_path / FETCHED_OPINION
    assert chosen(second_opinion="off") is chosen(second_opinion=False) is chosen(folder=tmp_path) is None
    assert chosen(folder=tmp_path, second_opinion=str(tmp_path / "mine")) == tmp_path / "mine"


def test_a_bad_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no second opinion"):
        load_opinion(tmp_path)
    (tmp_path / "opinion.onnx").write_text("no")
    for text, problem in ("", "damaged"), ('{"format": 9}', "format 9"), ('{"format": 1}', "not a model"):
        (tmp_path / "opinion.json").write_text(text)
        with pytest.raises(InputError, match=problem):
            load_opinion(tmp_path)
