"""Tells fog, darkness, snow and a thermal camera from a thumbnail."""

from pathlib import Path

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.vision.engine import Engine
from skysweep.vision.runtime import EVERY_CORE
from skysweep.vision.types import Weather
from skysweep.vision.weights import model_file

SIDE_PX = 256


def thumbnail(image: Image) -> Image:
    """The predictor's input. It samples pixels, as averaging them would erase flakes and sensor noise."""
    return np.asarray(cv2.resize(image, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_LINEAR), np.uint8)


class Predictor:
    """The degradation predictor. One thread at a time may call it."""

    def __init__(self, model_dir: Path | None = None, engine: Engine = EVERY_CORE) -> None:
        self._network = engine.network(model_file("predictor.onnx", model_dir))

    def __call__(self, image: Image) -> Weather:
        (probabilities,) = self._network(thumbnail(image)[None])
        return Weather(*probabilities[0].tolist())
