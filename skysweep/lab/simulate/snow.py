"""Falling snow: layers of flakes at several distances, and a bluish veil of those too far to resolve."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import log_uniform, resized
from skysweep.lab.simulate.pixels import as_image
from skysweep.vision.types import Floats

_SPRITE_PX = 11


class _Layer(NamedTuple):
    """Flakes of one look, drawn `zoom` times too small and enlarged: near ones are large and out of focus."""

    zoom: float
    sprite: Floats
    flakes_per_px: float


def _sprite(radius_px: float, streak_px: float, angle_rad: float) -> Floats:
    """A flake's opacity, smeared along its fall."""
    rows, columns = np.mgrid[:_SPRITE_PX, :_SPRITE_PX] - _SPRITE_PX // 2
    along = rows * math.cos(angle_rad) + columns * math.sin(angle_rad)
    across = columns * math.cos(angle_rad) - rows * math.sin(angle_rad)
    distance = np.hypot(np.maximum(np.abs(along) - streak_px / 2, 0), across)
    opacity = np.exp(-((distance / radius_px) ** 2))
    return np.where(opacity > 0.04, opacity, 0).astype(np.float32)


class Snow:
    """One snowfall. The flakes are new in every frame."""

    def __init__(self, strength: float, rng: np.random.Generator) -> None:
        angle_rad = rng.normal(0, 0.6)
        streak_px = rng.uniform(0, 7) if rng.random() < 0.7 else 0.0
        cover = strength**1.3 * rng.uniform(0.07, 0.22)
        zooms = (1.0, rng.uniform(1.4, 2.4), log_uniform(rng, 2.6, 6))
        self._layers = []
        for zoom, share in zip(zooms, rng.dirichlet((3, 2.5, 1.2)), strict=True):
            radius_px, length_px = rng.uniform(0.6, 1.4), streak_px * rng.uniform(0.6, 1)
            sprite = _sprite(radius_px, length_px, angle_rad + rng.normal(0, 0.15))
            self._layers.append(_Layer(zoom, sprite, cover * share / float(sprite.sum())))
        self._opacity = rng.uniform(0.8, 1.5)
        self._white = rng.uniform(222, 255) * np.array([1, rng.uniform(0.97, 1), rng.uniform(0.94, 1)])

        veil = strength * rng.uniform(0, 0.35)
        saturation = 1 - strength * rng.uniform(0, 0.4)
        mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * (1 - veil)
        lift = veil * 0.9 * self._white + strength * rng.uniform(0, 22) * np.array([1, 0.3, 0])
        self._veil = np.column_stack([mixing, lift])

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        height, width = image.shape[:2]
        opacity = np.zeros((height, width), np.float32)
        for layer in self._layers:
            flakes = np.zeros((math.ceil(height / layer.zoom), math.ceil(width / layer.zoom)), np.float32)
            count = rng.poisson(layer.flakes_per_px * flakes.size)
            flakes.flat[rng.integers(flakes.size, size=count)] = self._opacity * rng.uniform(0.35, 1, count)
            opacity += resized(np.asarray(cv2.filter2D(flakes, -1, layer.sprite), np.float32), height, width)
        np.minimum(opacity, 1, out=opacity)
        white = cv2.repeat(np.tile(self._white.astype(np.uint8), (1, width, 1)), height, 1)
        return as_image(cv2.blendLinear(white, cv2.transform(image, self._veil), opacity, 1 - opacity))
