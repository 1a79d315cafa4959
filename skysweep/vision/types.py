"""What the vision stages take and give."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from skysweep.core.types import Image

Floats = NDArray[np.float32]


POSTURES = ("upright", "sitting", "lying", "waving", "handshaking")
"""The postures that one crop can show. Here `waving` is only an arm in the air."""

PICTURE_CONTEXT = 3.0
"""The side of a sighting's stored picture over its box's longer side."""

SMALLEST_JUDGED_PX, SMALLEST_POSED_PX = 16, 20
"""The least longer side of a box for a second opinion, and for a posture."""

OPINION_BACKBONE = "facebook/dinov2-small"

DEFAULT_MIN_SCORE = 0.4
"""This suits a single picture, where no later frame will confirm a weaker box."""


class Weather(NamedTuple):
    """The predictor's independent probabilities; above 0.5 a condition holds."""

    fog: float
    dark: float
    snow: float
    thermal: float

    @property
    def conditions(self) -> list[str]:
        """The names of the conditions that hold."""
        return [name for name, chance in zip(self._fields, self, strict=True) if chance > 0.5]


@dataclass(frozen=True)
class Detections:
    """Boxes as rows of x0, y0, x1, y1 in pixels, strongest first, each with a score and a class index."""

    boxes: Floats
    scores: Floats
    classes: NDArray[np.int32]


@dataclass(frozen=True)
class Analysis:
    """What the ensemble made of one picture, in that picture's pixels."""

    weather: Weather
    detections: Detections


class Ensemble(Protocol):
    """Predictor, enhancers and detector, in this process or on a Triton server."""

    def analyse(self, image: Image, previous: Weather | None = None) -> Analysis:
        """Analyse a picture at the size given.

        Pass a stream's last weather as `previous`, so that the choice of enhancers does not flicker.
        """
