import cv2
import numpy as np
import pytest

from skysweep.lab.simulate.weather import degrade
from skysweep.vision.predictor import Predictor
from skysweep.vision.runtime import Processor


@pytest.fixture(scope="module")
def predict():
    return Predictor(engine=Processor(1))


def pictures(folder):
    return [cv2.imread(str(path)) for path in sorted(folder.rglob("*.jpg"))]


def test_a_black_frame_is_dark_and_a_grey_one_is_not_thermal(predict):
    noise = np.random.default_rng(0).integers(0, 4, (360, 640, 3), np.uint8)
    assert predict(noise).conditions == ["dark"]
    assert predict(noise + 190).conditions == ["fog"]


@pytest.mark.parametrize("condition", ["fog", "dark", "snow", "fog_snow"])
def test_simulated_weather_is_named(predict, shared_data, condition):
    rng = np.random.default_rng(0)
    named = [
        predict(degrade(image, condition, 0.8, rng)).conditions
        for image in pictures(shared_data / "val/campus")
    ]
    assert named.count(condition.split("_")) >= 0.8 * len(named)


@pytest.mark.parametrize(
    ("name", "expected"), [("campus", []), ("real_night", ["dark"]), ("thermal", ["thermal"])]
)
def test_real_pictures_are_named(predict, shared_data, name, expected):
    named = [predict(image).conditions for image in pictures(shared_data / "val" / name)]
    assert named.count(expected) >= 0.9 * len(named)


def test_thermal_is_recognised_in_any_palette(predict, shared_data):
    for grey in pictures(shared_data / "val/thermal")[::10]:
        for image in (
            255 - grey,
            *(cv2.applyColorMap(grey, kind) for kind in (cv2.COLORMAP_INFERNO, cv2.COLORMAP_JET)),
        ):
            assert predict(image).conditions == ["thermal"]
