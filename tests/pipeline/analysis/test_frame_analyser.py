"""What becomes of the detector's boxes, from the frame to the incident."""

from unittest.mock import patch

import numpy as np
import pytest

from skysweep.core.settings.search import SearchSettings
from skysweep.geo.camera import Camera
from skysweep.geo.ground import FlatGround
from skysweep.geo.view import Errors, View
from skysweep.pipeline.analysis.frame_analyser import FrameAnalyser
from skysweep.pipeline.analysis.frames import Frame
from skysweep.pipeline.analysis.pace import Pace
from skysweep.search.incidents.looks import FrameLocation
from skysweep.vision.types import Analysis, Detections
from tests.search.tracking.world import CLEAR, SIZE, SPLIT, box_at, merge_all, recording

SETTINGS = SearchSettings()
IMAGE = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
MIDDLE = 960, 540
SCREE = [(100 + 170 * (n % 10), 100 + 170 * (n // 10), 0.12) for n in range(60)]


def view_at(pitch_deg):
    return View(
        Camera(SPLIT, 30, 0, pitch_deg, 0, 1330, *SIZE), FlatGround(30, 1.5), Errors(2, 2, 0.7, 0.02, 0.3)
    )


def look_at(found, view, size_m=1.0, second=0, pace=None):
    """A look in which the detector gives a box at each (x, y, score) of `found`, strongest first."""
    sizes_px = [
        size_m / view.locate(np.array([each[:2]]))[0].metres_per_pixel if view else 40 for each in found
    ]
    boxes = np.array(
        [box_at(x, y, size) for (x, y, _), size in zip(found, sizes_px, strict=True)], np.float32
    )
    scores = np.array([score for *_, score in found], np.float32)
    analysis = Analysis(CLEAR, Detections(boxes.reshape(-1, 4), scores, np.zeros(len(found), np.int32)))
    where = FrameLocation(1e9 + second, located=view is not None, settled=True)
    frame = Frame(recording("alpha"), second, IMAGE, where, view, None, 0, False)
    analyser = FrameAnalyser(None, 0.03, SETTINGS.min_score, pace or Pace(SETTINGS), {})
    with patch.multiple(analyser, _detect=lambda *_: analysis, _search=lambda *_: analysis):
        return analyser.analyse(frame)


def alerts(store, looks):
    return [each["properties"] for each in merge_all(store, looks)["features"] if each["properties"]["alert"]]


@pytest.mark.parametrize(
    ("found", "size_m"),
    [
        pytest.param([(*MIDDLE, 0.3)], 0.1, id="tiny"),
        pytest.param([(*MIDDLE, 0.3)], 5, id="huge"),
        pytest.param(SCREE, 1, id="clutter"),
        pytest.param([(*MIDDLE, 0.95), (975, 540, 0.3)], 1, id="part"),
        pytest.param([(*MIDDLE, 0.99), (975, 540, 0.11), *SCREE], 5, id="all at once"),
    ],
)
def test_a_prior_lowers_a_box_but_never_removes_it(store, found, size_m):
    look = look_at(found, view_at(-90), size_m)
    assert len(look.sightings) == len(found)
    assert 0 < look.sightings[-1].score < SETTINGS.min_score
    assert len(merge_all(store, [look])["features"]) == len(found)


def test_the_least_score_applies_to_the_detectors_own():
    assert [each.score for each in look_at([(*MIDDLE, 0.11), (99, 99, 0.09)], None).sightings] == [0.11]
    assert look_at([(*MIDDLE, 0.09)], view_at(-90)).sightings == []


@pytest.mark.parametrize(
    ("pitch_deg", "size_m"), [(-90, 0.3), (-90, 0.5), (-70, 0.4), (-45, 0.5), (-20, 0.5), (-20, 0.8)]
)
def test_a_child_or_someone_straight_below_alerts(store, pitch_deg, size_m):
    (alert,) = alerts(store, [look_at([(*MIDDLE, 0.75)], view_at(pitch_deg), size_m)])
    assert alert["confidence"] == pytest.approx(0.75, abs=0.002)


def test_the_angle_is_that_of_the_box_and_not_of_the_camera():
    below, aslant = look_at([(960, 1024, 0.8), (960, 20, 0.8)], view_at(-70), 0.3).sightings
    assert below.score == pytest.approx(0.8, abs=0.002)
    assert aslant.score < 0.6


@pytest.mark.parametrize("view", [view_at(-90), None], ids=["located", "unlocated"])
def test_weak_boxes_on_and_round_a_walker_take_none_of_their_sightings(store, view):
    rng, looks = np.random.default_rng(0), []
    for second in range(12):
        x = 700 + 40 * second
        strays = [(x + right, 540 + down, 0.12) for right, down in rng.uniform(-120, 120, (14, 2))]
        walker = [] if second in (4, 8) else [(x, 540, 0.9), (x + 15, 560, 0.3)]
        looks.append(look_at([*walker, *strays], view, second=second))
    assert {len(each.sightings) for each in looks} == {14, 16}
    (alert,) = alerts(store, looks)
    assert alert["sightings"] >= 10


def test_boxes_that_a_prior_has_made_weak_do_not_ask_for_more_looks():
    paces = Pace(SETTINGS), Pace(SETTINGS)
    look_at([], view_at(-90), pace=paces[0])
    assert len(look_at(SCREE, view_at(-90), pace=paces[1]).sightings) == len(SCREE)
    empty, cluttered = ((each.longest_s, each.furthest_share) for each in paces)
    assert cluttered == empty
