"""Random numbers and fields, cheap enough to draw for every training crop."""

import math
from functools import lru_cache

import cv2
import numpy as np

from skysweep.vision.types import Floats


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A value for which every ratio between `low` and `high` is equally likely."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def resized(field: Floats, height: int, width: int, interpolation: int = cv2.INTER_LINEAR) -> Floats:
    return np.asarray(cv2.resize(field, (width, height), interpolation=interpolation), np.float32)


def clouds(rng: np.random.Generator, height: int, width: int, feature_px: float, octaves: int = 3) -> Floats:
    """A smooth field of mean 0 and deviation about 1, whose largest blobs are `feature_px` across."""
    field = np.zeros((1, 1), np.float32)
    weights = [0.55**octave for octave in range(octaves)]
    for octave, weight in enumerate(weights):
        cell_px = max(feature_px / 2**octave, 1.0)
        rows, columns = math.ceil(height / cell_px) + 1, math.ceil(width / cell_px) + 1
        detail = rng.standard_normal((rows, columns), np.float32) * np.float32(weight / math.hypot(*weights))
        field = resized(field, rows, columns, cv2.INTER_CUBIC) + detail
    return resized(field, height, width, cv2.INTER_CUBIC)


@lru_cache(maxsize=2)
def _normal_bank(size: int) -> Floats:
    bank = np.random.default_rng(0).standard_normal(size, np.float32)
    bank.flags.writeable = False
    return bank


def white_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Read-only standard normal noise: a random slice of a bank, as fresh draws would dominate the cost."""
    count = math.prod(shape)
    bank = _normal_bank(((count >> 21) + 2) << 21)
    start = int(rng.integers(bank.size - count))
    return bank[start : start + count].reshape(shape)
