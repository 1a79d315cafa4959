"""Finds people in a picture, at the size given."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysweep.core.types import Image
from skysweep.vision.boxes import areas, distinct, joined, select
from skysweep.vision.detectors import kind_of
from skysweep.vision.engine import Engine
from skysweep.vision.runtime import EVERY_CORE
from skysweep.vision.spec import WEAKEST_SCORE, DetectorSpec
from skysweep.vision.types import Detections, Floats
from skysweep.vision.verifier import Verifier
from skysweep.vision.weights import model_file


class Detector:
    """Finds people of about 10 to 100 px. One thread at a time may call it."""

    def __init__(self, model_dir: Path | None = None, engine: Engine = EVERY_CORE) -> None:
        self.spec = DetectorSpec.load(model_dir)
        kind = kind_of(self.spec, model_file("detector.json", model_dir))
        self.candidates = kind.load(model_file("detector.onnx", model_dir), self.spec, engine)
        """The first stage's boxes, with its logits as their scores."""
        self._verifier = Verifier(model_dir, engine) if self.spec.verification else None

    def __call__(self, image: Image) -> Detections:
        """One box on each person, scored by the probability that it is one."""
        return self.detect_all([image])[0]

    def detect_all(self, images: Sequence[Image]) -> list[Detections]:
        """Takes several pictures of any sizes, so that a GPU can run them as a batch."""
        found = self.candidates(images)
        if not (self._verifier and self.spec.verification):
            slope, offset = self.spec.calibration
            return [_scored(each.boxes, slope * each.scores + offset, each) for each in found]
        first, second, offset = self.spec.verification
        return [
            _scored(boxes, first * each.scores + second * logits + offset, each)
            for each, (logits, boxes) in zip(found, self._verifier(images, found), strict=True)
        ]


def _scored(boxes: Floats, log_odds: NDArray[np.floating], found: Detections) -> Detections:
    scored = Detections(boxes, (0.5 + 0.5 * np.tanh(log_odds / 2)).astype(np.float32), found.classes)
    return distinct(joined([select(scored, (scored.scores >= WEAKEST_SCORE) & (areas(boxes) >= 4))]))
