"""Tells a person's posture from a close-up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skysweep.core.types import Image
from skysweep.vision.engine import Engine
from skysweep.vision.runtime import EVERY_CORE
from skysweep.vision.types import Floats
from skysweep.vision.verifier import close_up
from skysweep.vision.weights import model_file

_CONTEXT = 1.6


def posture_crop(image: Image, box: Sequence[float]) -> Image:
    """The crop that the classifier takes, for the person in `box`."""
    x0, y0, x1, y1 = box
    return close_up(image, (x0 + x1) / 2, (y0 + y1) / 2, _CONTEXT * max(x1 - x0, y1 - y0))


class PostureClassifier:
    """One thread at a time may call it."""

    def __init__(self, model_dir: Path | None = None, engine: Engine = EVERY_CORE) -> None:
        self._network = engine.normalising(model_file("postures.onnx", model_dir))

    def __call__(self, crops: Sequence[Image]) -> Floats:
        """Takes one person's crops, and gives for each the chance of each of `POSTURES`.

        Every other crop is mirrored, and a lone one is seen both ways: their mean is then steadier.
        """
        views = list(crops) * (2 if len(crops) == 1 else 1)
        (logits,) = self._network(np.stack([each[:, :: (-1) ** at] for at, each in enumerate(views)]))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True), np.float32)
