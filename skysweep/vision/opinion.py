"""A heavy model's verdict on one candidate's picture, as a shift of the log odds that it shows a person."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.vision.boxes import longer_sides
from skysweep.vision.detector import Detector
from skysweep.vision.engine import Engine
from skysweep.vision.enhancers import stretch
from skysweep.vision.runtime import EVERY_CORE
from skysweep.vision.types import PICTURE_CONTEXT
from skysweep.vision.weights import wrong_format

Opinion = Callable[[Image], float]
"""Takes a square picture whose middle third holds the candidate. For one thread at a time."""

FORMAT = 1
NETWORK, SPEC = "opinion.onnx", "opinion.json"
SIDE_PX = 168

MOST_SHIFT = 0.3
"""Agreement adds little: the first detector has seen the same pixels, and more would raise false alerts."""

_LEAST_SHIFT = -6.0
_DOUBTED_LOGIT, _CLASSIFIER_WEIGHT = -1.0, 2.0
"""The classifier must be fairly sure before it speaks against someone."""
_DETECTOR_WEIGHT = 0.5
_PERSON_M = 1.7
_NOTHING_FOUND = 0.01


def load_opinion(folder: Path, engine: Engine = EVERY_CORE) -> Opinion:
    """Loads a folder that holds a classifier of close-ups, or any detector."""
    if (folder / NETWORK).is_file():
        _check_format(folder / SPEC)
        judge = _classifying(folder, engine)
    elif (folder / "detector.onnx").is_file() and (folder / "detector.json").is_file():
        judge = _detecting(Detector(folder, engine))
    else:
        raise InputError(f"{folder}: holds no second opinion, as `skysweep fetch` or `train rtdetr` writes")

    def opinion(picture: Image) -> float:
        shift = judge(picture)
        if shift < 2:  # These models learned upright people, but from above a person can be any way up.
            shift = (shift + judge(picture[::-1, ::-1].copy())) / 2
        return min(max(shift, _LEAST_SHIFT), MOST_SHIFT)

    return opinion


def enlarged(picture: Image, side_px: int = SIDE_PX) -> Image:
    """The picture with its contrast stretched, at the size that the heavy model takes."""
    resized = cv2.resize(stretch(picture), (side_px, side_px), interpolation=cv2.INTER_CUBIC)
    return np.asarray(resized, np.uint8)


def _classifying(folder: Path, engine: Engine) -> Opinion:
    network = engine.normalising(folder / NETWORK)
    return lambda picture: _CLASSIFIER_WEIGHT * (network(enlarged(picture)[None])[0].item() - _DOUBTED_LOGIT)


def _detecting(detector: Detector) -> Opinion:
    side_px = round(PICTURE_CONTEXT * _PERSON_M / detector.spec.metres_per_pixel)

    def judge(picture: Image) -> float:
        found = detector(enlarged(picture, side_px))
        boxes = found.boxes / np.float32(side_px)
        in_middle = (abs(boxes[:, :2] + boxes[:, 2:] - 1) < 0.3).all(1)
        of_its_size = abs(np.log(longer_sides(boxes) * PICTURE_CONTEXT)) < 0.75
        best = min(float(found.scores[in_middle & of_its_size].max(initial=_NOTHING_FOUND)), 0.999)
        return _DETECTOR_WEIGHT * math.log(best / (1 - best))

    return judge


def _check_format(path: Path) -> None:
    try:
        found = json.loads(path.read_bytes())["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: missing or damaged: run `skysweep fetch` again") from error
    if found != FORMAT:
        raise wrong_format(path, found, FORMAT)
