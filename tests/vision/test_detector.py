import json

import cv2
import numpy as np
import pytest

from skysweep.core.errors import InputError
from skysweep.lab.simulate.figures import Sun, draw_person
from skysweep.lab.simulate.noise import clouds
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.vision.boxes import overlaps
from skysweep.vision.detector import Detector
from skysweep.vision.runtime import Processor
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.weights import SHIPPED_MODELS


@pytest.fixture(scope="module")
def detector():
    return Detector(engine=Processor(1))


def meadow(places, action=None):
    """Grass with a person at each place, and their boxes."""
    rng = np.random.default_rng(3)
    image = ((1 + 0.1 * clouds(rng, 250, 410, 12))[..., None] * [80, 135, 110]).astype(np.uint8)
    boxes = [
        draw_person(image, x, y, 0.04, rng, action=action, tilt_deg=45, sun=Sun(130, 55, 0.4))
        for x, y in places
    ]
    return image, np.array(boxes, np.float32).reshape(-1, 4)


@pytest.mark.parametrize("condition", ["clear", *CONDITIONS])
def test_each_person_gets_one_box(detector, condition):
    image, truth = meadow([(x, y) for x in (70, 200, 340) for y in (80, 190)])
    found = detector(
        image if condition == "clear" else degrade(image, condition, 0.6, np.random.default_rng(0))
    )
    matches = overlaps(found.boxes[found.scores > 0.4], truth) > 0.4
    assert matches.any(axis=1).all() and matches.sum(axis=0).max() == 1
    assert matches.sum() >= (6 if condition == "clear" else 5)
    assert (np.diff(found.scores) <= 0).all()


def test_people_70_cm_apart_stay_two(detector):
    image, truth = meadow([(200, 120), (200 + 0.7 / 0.04, 120)], "standing")
    found = detector(image)
    assert sorted(overlaps(found.boxes[found.scores > 0.4], truth).argmax(axis=1)) == [0, 1]


def test_a_crowd_past_the_verifiers_budget_is_still_found(detector):
    image, truth = meadow([(x, y) for x in range(30, 400, 50) for y in (60, 140, 220)], "walking")
    found = detector(image)
    assert (overlaps(truth, found.boxes[found.scores > 0.4]).max(axis=1) > 0.4).sum() >= 22


def test_empty_ground_and_blank_frames_hold_nobody(detector):
    for image in (meadow([])[0], np.zeros((64, 64, 3), np.uint8), np.full((1, 1, 3), 255, np.uint8)):
        assert detector(image).scores.max(initial=0) < 0.2


def test_boxes_stay_inside_a_picture_of_any_size(detector):
    image = meadow([(200, 120)], "standing")[0][:117, :203]
    boxes = detector(image).boxes
    assert len(boxes) and boxes.min() >= 0 and (boxes[:, 2:] <= (203, 117)).all()


@pytest.mark.parametrize(
    "shown", [lambda grey: 255 - grey, lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)]
)
def test_thermal_people_are_found_in_other_palettes(detector, shared_data, shown):
    pictures = [cv2.imread(str(path)) for path in sorted((shared_data / "val/thermal/images").iterdir())[::8]]
    white_hot, other = (
        sum((detector(show(image)).scores > 0.4).sum() for image in pictures) for show in (np.copy, shown)
    )
    assert other >= 0.7 * white_hot > 10


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 9}, "format 9"),
        ({"enhancement": "x"}, "enhancement"),
        ({"calibration": 1}, "not a detector"),
    ],
)
def test_a_bad_specification_is_refused(tmp_path, change, cause):
    fields = json.loads((SHIPPED_MODELS / "detector.json").read_text()) | change
    (tmp_path / "detector.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match=cause):
        DetectorSpec.load(tmp_path)
