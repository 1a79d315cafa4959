"""The chance that a person in the open is seen. `python -m benchmarks.coverage basis` measures the tables."""

import numpy as np

from skysweep.geo.camera import Points
from skysweep.vision.types import Floats, Weather

PERSON_M = 1.0
"""The longer side of someone crouching, or standing and seen from above."""

LEVELS = {"glimpsed": 0.1, "fair": 0.4, "good": 0.65}
"""The least quality of each. Ground counts as searched from `fair`."""
SEARCHED = LEVELS["fair"]

LEAST_PX = 6.0
_SIZES_PX = (LEAST_PX, 8, 11, 16, 22, 32)
_RECALL_BY_SIZE = (0.0, 0.2, 0.5, 0.7, 0.78, 0.8)

_SHARPNESS = (0.01, 0.03, 0.08)
_KEPT_BY_SHARPNESS = (0.0, 0.6, 1.0)
_KEPT_ON_PLAIN_GROUND = 0.7

_KEPT_BY_WEATHER = Weather(fog=0.8, dark=0.7, snow=0.8, thermal=1.0)
_SECOND_PASS = 0.4


def recall_at(sizes_px: Points) -> Points:
    """For a sharp picture in clear air, by a person's longer side."""
    return np.interp(sizes_px, _SIZES_PX, _RECALL_BY_SIZE)


def kept_by(weather: Weather, sharpness: float | None) -> float:
    """The share of that recall which the weather and any blur leave."""
    kept = _KEPT_ON_PLAIN_GROUND
    if sharpness is not None:
        kept = float(np.interp(sharpness, _SHARPNESS, _KEPT_BY_SHARPNESS))
    for chance, share in zip(weather, _KEPT_BY_WEATHER, strict=True):
        kept *= 1 - chance * (1 - share)
    return kept


def combined(best: Floats, second: Floats) -> Floats:
    """Two passes. Whoever one missed is harder than most, so the other counts for less than alone."""
    return best + (1 - best) * second * np.float32(_SECOND_PASS)
