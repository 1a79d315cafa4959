"""The chance that a person in the open is seen. `python -m benchmarks.coverage_basis` measures it."""

import math

import numpy as np

from skysweep.geo.camera import Points
from skysweep.vision.types import Weather

PERSON_M = 1.0
"""The longer side of someone crouching, or standing and seen from above."""

LEVELS = {"glimpsed": 0.1, "fair": 0.4, "good": 0.6}
"""The least quality of each level. Ground counts as searched from `fair` up."""
SEARCHED = LEVELS["fair"]

LEAST_PX = 6.0
_SIZES_PX = (LEAST_PX, 8, 11, 16, 22, 32)
_RECALL_BY_SIZE = (0.0, 0.17, 0.32, 0.55, 0.64, 0.8)

_SHARPNESS = (0.007, 0.012, 0.03, 0.055)
_KEPT_BY_SHARPNESS = (0.0, 0.5, 0.85, 1.0)
_KEPT_ON_PLAIN_GROUND = 0.85
_KEPT_IF_PLAIN_AND_MURKY = 0.3
"""Neither is measured. A plain picture cannot show its focus, and in fog or at night may show no ground."""

_ENLARGEMENT_POWER = -0.2

_KEPT_BY_WEATHER = Weather(fog=0.87, dark=0.82, snow=0.8, thermal=1.0)
_KEPT_IN_DARK_FOG = 0.4
"""This multiplies what fog and darkness each leave alone."""

_SECOND_PASS = 0.4


def recall_at(metres_per_pixel: Points, scale: Points) -> Points:
    """The recall in a sharp picture in clear air, which was resized by `scale` for the detector."""
    recall = np.interp(PERSON_M * scale / metres_per_pixel, _SIZES_PX, _RECALL_BY_SIZE)
    return recall * np.maximum(scale, 1.0) ** _ENLARGEMENT_POWER


def kept_by(weather: Weather, sharpness: float | None, scale: float = 1.0) -> float:
    """The share of that recall which is left by the weather and by blur, which enlarging makes worse."""
    losses = [*zip(weather, _KEPT_BY_WEATHER, strict=True), (weather.fog * weather.dark, _KEPT_IN_DARK_FOG)]
    if sharpness is None:
        kept = _KEPT_ON_PLAIN_GROUND
        losses.append((max(weather.fog, weather.dark), _KEPT_IF_PLAIN_AND_MURKY))
    else:
        kept = float(np.interp(sharpness / max(scale, 1.0), _SHARPNESS, _KEPT_BY_SHARPNESS))
    return kept * math.prod(1 - chance * (1 - share) for chance, share in losses)


def combined(best: Points, second: Points) -> Points:
    """Combine two passes. Whoever one missed is hard to see, so the other counts for less than alone."""
    return best + (1 - best) * second * _SECOND_PASS
