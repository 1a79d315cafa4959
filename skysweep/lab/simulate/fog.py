"""Fog by atmospheric scattering: I = J·t + A·(1 − t), with t = exp(−density × depth)."""

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import clouds, resized
from skysweep.lab.simulate.pixels import as_image

_GRID = 32


def transmission(strength: float) -> float:
    """The share of the ground's light that reaches the camera from the picture's mean depth."""
    return float(np.interp(strength, (0.0, 0.8, 1.0), (1.0, 0.3, 0.1)))


class Fog:
    """One bank of fog, fixed relative to the frame."""

    def __init__(self, strength: float, rng: np.random.Generator) -> None:
        rows, columns = np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j]
        # An oblique camera sees farther at the top of the frame, and any camera farther in the corners.
        tilt = rng.normal(0, 0.6)
        log_depth = -rng.uniform(0, 0.35) * (rows * np.cos(tilt) + columns * np.sin(tilt))
        log_depth += rng.uniform(0, 0.15) * (rows**2 + columns**2)
        log_depth += rng.uniform(0, 0.2) * clouds(rng, _GRID, _GRID, rng.uniform(6, _GRID))
        depth = np.exp(log_depth)
        self._transmission = (transmission(strength) ** (depth / depth.mean())).astype(np.float32)

        warmth = rng.normal(-0.01, 0.035) if rng.random() < 0.9 else rng.uniform(0.05, 0.2)  # dust, smoke
        colour = rng.uniform(135, 250) * (1 + warmth * np.array([-1, 0, 0.7]) + rng.normal(0, 0.008, 3))
        glow = 1 + rng.uniform(0, 0.04) * clouds(rng, _GRID, _GRID, _GRID, octaves=2)
        self._airlight = np.clip(glow[..., None] * colour, 0, 255).astype(np.uint8)
        # Light scattered forwards softens what shows through.
        self._blur_px = strength * rng.uniform(0.4, 1.1) if rng.random() < 0.4 else 0.0

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        height, width = image.shape[:2]
        ground = cv2.GaussianBlur(image, (5, 5), self._blur_px) if self._blur_px else image
        share = resized(self._transmission, height, width)
        airlight = cv2.resize(self._airlight, (width, height))
        return as_image(cv2.blendLinear(ground, airlight, share, 1 - share))
