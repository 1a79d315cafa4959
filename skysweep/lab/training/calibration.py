"""Fits a detector's scores to the share of its boxes that are right, on pictures it has not trained on."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from skysweep.core.errors import InputError
from skysweep.lab.simulate.pixels import as_image, interpolation_for
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.lab.training.corpus import IGNORED, Picture
from skysweep.lab.training.views import TrainingView, object_size_px
from skysweep.vision.boxes import areas, intersections, longer_sides, overlaps
from skysweep.vision.detector import Detector
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.types import Floats
from skysweep.vision.verifier import Verifier

_FEWEST_EACH_WAY = 10
_RIGHT_OVERLAP = 0.3
"""Lower than a scorer's 0.5: a loose box on a person still puts that person on the map."""


def calibrate(model_dir: Path, pictures: Sequence[Picture]) -> DetectorSpec:
    """Fit the detector in `model_dir`, and its verifier if one is there, and save the result."""
    detector = Detector(model_dir)
    verifier = Verifier(model_dir) if (model_dir / "verifier.onnx").is_file() else None
    rows = [np.zeros((0, 3), np.float32)]
    for view in _views(pictures):
        (found,) = detector.candidates([view.image])
        if len(found.scores):
            second = verifier([view.image], [found])[0][0] if verifier else np.zeros_like(found.scores)
            truth = verdicts(found.boxes, view.boxes, view.classes)
            rows.append(np.stack([found.scores, second, truth], 1)[~np.isnan(truth)])
    logits, truth = np.hsplit(np.concatenate(rows), [2])
    if min(truth.sum(), (1 - truth).sum()) < _FEWEST_EACH_WAY:
        raise InputError(
            f"too little to calibrate on: {truth.sum():.0f} right and {(1 - truth).sum():.0f} wrong boxes in "
            f"{len(pictures)} pictures, where {_FEWEST_EACH_WAY} of each are needed"
        )
    slope, offset = fit_log_odds(logits[:, :1], truth[:, 0])
    spec = dataclasses.replace(detector.spec, calibration=(slope, offset), verification=None)
    if verifier:
        first, other, shift = fit_log_odds(logits, truth[:, 0])
        spec = dataclasses.replace(spec, verification=(first, other, shift))
    spec.save(model_dir)
    return spec


def verdicts(found: Floats, boxes: Floats, classes: NDArray[np.int32]) -> Floats:
    """For each found box: 1 on a labelled object, NaN in an ignored area, and otherwise 0."""
    right = overlaps(found, boxes[classes != IGNORED]).max(axis=1, initial=0) >= _RIGHT_OVERLAP
    excused = intersections(found, boxes[classes == IGNORED]).max(axis=1, initial=0) > areas(found) / 2
    return np.where(right, 1, np.where(excused, np.nan, 0)).astype(np.float32)


def fit_log_odds(
    logits: Floats, truth: Floats, penalty: float = 0.05, least_slope: float = 0.05, digits: int = 3
) -> list[float]:
    """Logistic regression: a slope for each column of `logits`, then the offset."""
    inputs = np.hstack([logits, np.ones((len(logits), 1))])

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_odds = inputs @ weights
        # The penalty keeps the weights finite where the boxes separate perfectly.
        loss = (np.logaddexp(0, log_odds) - truth * log_odds).sum() + penalty * weights @ weights
        return float(loss), inputs.T @ (expit(log_odds) - truth) + 2 * penalty * weights

    bounds = [(least_slope, np.inf)] * logits.shape[1] + [(-np.inf, np.inf)]
    fitted = minimize(cost, np.ones(inputs.shape[1]), jac=True, bounds=bounds)
    return [round(float(weight), digits) for weight in fitted.x]


def _views(pictures: Sequence[Picture]) -> Iterator[TrainingView]:
    """Each picture at sizes that the detector meets, twice clear and once in some weather."""
    rng = np.random.default_rng(0)
    for picture in pictures:
        sizes_px = longer_sides(picture.boxes[picture.classes != IGNORED])
        for clear in (True, True, False):
            if len(sizes_px):
                scale = min(object_size_px(rng) / float(np.median(sizes_px)), 1.6)
            else:
                scale = rng.uniform(0.6, 1.2)
            image = picture.image
            if not clear:
                image = degrade(image, str(rng.choice(CONDITIONS)), rng.uniform(0.5, 1), rng)
            size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
            image = as_image(cv2.resize(image, size, interpolation=interpolation_for(scale)))
            yield TrainingView(image, picture.boxes * np.float32(scale), picture.classes)
