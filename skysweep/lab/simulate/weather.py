"""Degrades clear pictures into the five published conditions.

Strength runs from 0 (untouched) to 1. From 0.8 to 1 is heavy weather: a fog transmission of 0.3 down to 0.1,
4% down to 1% of daylight, dense snow. All else (colours, patches, camera, flakes) is drawn at random.
"""

from collections.abc import Callable

import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.lab.simulate.darkness import Darkness
from skysweep.lab.simulate.fog import Fog
from skysweep.lab.simulate.noise import white_noise
from skysweep.lab.simulate.pixels import through_jpeg, with_grain
from skysweep.lab.simulate.snow import Snow

_Effect = Callable[[Image, np.random.Generator], Image]

# The effects are listed in the order in which light meets them on its way to the sensor.
_EFFECTS: dict[str, tuple[Callable[[float, np.random.Generator], _Effect], ...]] = {
    "fog": (Fog,),
    "dark": (Darkness,),
    "snow": (Snow,),
    "dark_fog": (Fog, Darkness),
    "fog_snow": (Snow, Fog),
}
CONDITIONS = tuple(_EFFECTS)


class SteadyWeather:
    """One draw of a condition, held over a video's frames while its noise and flakes change."""

    def __init__(
        self, condition: str, strength: float, rng: np.random.Generator, *, codec: bool = True
    ) -> None:
        """Turn `codec` off where the frames go through a real encoder afterwards."""
        if condition not in _EFFECTS:
            raise InputError(f"unknown weather condition {condition!r}: choose from {', '.join(CONDITIONS)}")
        if not 0 <= strength <= 1:
            raise InputError(f"weather strength must be from 0 to 1, not {strength}")
        self._rng = rng
        self._effects = [effect(strength, rng) for effect in _EFFECTS[condition]] if strength else []
        self._grain_levels = strength * rng.uniform(0.5, 3) if rng.random() < 0.5 else 0.0
        compressed = rng.random() < 0.4 and codec
        self._jpeg_quality = round(100 - strength * rng.uniform(5, 50)) if compressed else None

    def __call__(self, image: Image) -> Image:
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise InputError(
                f"weather needs a height × width × 3 picture of bytes, not {image.dtype} {image.shape}"
            )
        if not self._effects:
            return image.copy()
        for effect in self._effects:
            image = effect(image, self._rng)
        if self._grain_levels:
            image = with_grain(image, white_noise(self._rng, image.shape), self._grain_levels)
        return through_jpeg(image, self._jpeg_quality) if self._jpeg_quality else image


def degrade(image: Image, condition: str, strength: float, rng: np.random.Generator) -> Image:
    """A copy of `image` in a fresh draw of `condition`, one of `CONDITIONS`."""
    return SteadyWeather(condition, strength, rng)(image)
