import csv
import io
import json

import pytest

from skysweep.lab.loadtest.scoring import score
from skysweep.search.exports.entries import Snapshot
from skysweep.search.exports.formats import all_exports
from skysweep.search.incidents.activity import activity
from skysweep.search.incidents.incident import rank
from skysweep.search.incidents.run import Posture
from skysweep.search.review.paging import find
from skysweep.search.review.query import Query
from tests.pipeline.examination.scenes import examined, portrait, showing
from tests.search.tracking.world import Pass, merge_all, unlocated
from tests.support import run


def hover(store, *pictures, at_m=(0, 0), **options):
    looks = Pass(f"drone{at_m[0]}", speed_m_s=0, seconds=4, **options).looks([at_m])
    merge_all(store, showing(looks, *pictures))


@pytest.mark.parametrize("action", ["standing", "sitting", "lying"])
def test_a_still_person_gets_their_posture(store, action):
    hover(store, portrait(action))
    (person,) = examined(store)
    assert (person["action"], person["urgent"]) == (action, action == "lying")


@pytest.mark.parametrize(("swings", "action"), [((1, -1), "waving"), ((1,), "standing")])
def test_a_raised_arm_is_a_wave_only_if_it_moves(store, swings, action):
    hover(store, *(portrait("waving", swing) for swing in swings))
    assert [each["action"] for each in examined(store)] == [action]


@pytest.mark.parametrize(("speed_m_s", "action"), [(1.3, "walking"), (3.2, "running")])
def test_ground_speed_outranks_the_picture(store, speed_m_s, action):
    looks = Pass("alpha", speed_m_s=0, seconds=7).looks([(-10, 0)], velocities_m_s=(speed_m_s, 0))
    merge_all(store, showing(looks, portrait("lying")))
    assert [(each["action"], each["urgent"]) for each in examined(store)] == [(action, False)]


@pytest.mark.parametrize(
    "picture", [portrait("lying", metres_per_pixel=0.12), b"not a picture"], ids=["small", "bad"]
)
def test_a_picture_that_shows_too_little_gives_unknown(store, picture):
    hover(store, picture)
    assert [each["action"] for each in examined(store)] == ["unknown"]


def test_an_unsure_or_outdated_posture_gives_unknown(store):
    merge_all(store, [unlocated(0, [(500, 500), (900, 900)])])
    first, later = (each.runs[0] for each in store.incidents())
    first.posture = Posture(1, 1, (0.4, 0.1, 0.5, 0, 0))
    assert activity([first], None) == "unknown"
    first.posture = Posture(1, 1, (0.1, 0.1, 0.8, 0, 0))
    assert activity([first, later], None) == "lying"
    later.last_seen += 600
    assert activity([first, later], None) == "unknown"


def test_someone_who_gets_up_is_no_longer_lying(store):
    looks = list(Pass("alpha", speed_m_s=0, seconds=8).looks([(0, 0)]))
    merge_all(store, showing(looks[:4], portrait("lying")))
    assert [each["action"] for each in examined(store)] == ["lying"]
    merge_all(store, showing(looks[4:], portrait("standing")))
    assert [each["action"] for each in examined(store)] == ["standing"]


def test_someone_lying_comes_before_a_surer_alert_in_the_api_and_every_export(store):
    hover(store, portrait("standing"), at_m=(-15, 0), score=0.95)
    hover(store, portrait("lying"), at_m=(15, 0), score=0.72)
    examined(store)
    served = [json.loads(each)["properties"] for each in find(store, Query(alert=True)).features]
    assert [each["action"] for each in served] == ["lying", "standing"]
    assert served[0]["confidence"] < served[1]["confidence"]
    files = {
        name: export.write(Snapshot(store)).decode("utf-8-sig") for name, export in all_exports().items()
    }
    assert [row["action"] for row in csv.DictReader(io.StringIO(files.pop("incidents.csv")))] == [
        "lying",
        "standing",
    ]
    assert json.loads(files.pop("incidents.geojson"))["features"][0]["properties"]["action"] == "lying"
    for text in files.values():
        assert text.index("Seemed to be lying") < text.index("Seemed to be standing")


def test_a_weak_sighting_that_seems_urgent_rises_but_never_above_an_alert():
    assert rank(1, True, 0.0) < rank(2, False, 0.95, True) < rank(3, False, 0.69)
    assert rank(3, False, 0.69) < rank(4, False, 0.4, True) < rank(5, False, 0.5)


def test_a_broken_classifier_costs_scan_no_incident(search, tmp_path):
    (tmp_path / "postures.onnx").write_text("cut off")
    (tmp_path / "chosen.yaml").write_text(f"models: {{folder: {tmp_path}}}")
    result = run("scan", search.videos[0], "--out", tmp_path, "--config", tmp_path / "chosen.yaml")
    assert result.returncode == 1 and "postures.onnx: not a model" in result.stderr
    assert score(json.loads((tmp_path / "incidents.geojson").read_text()), search.people).found == 5
