"""Small operations on pictures that simulation and training share."""

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.footage.video.files import encode_jpeg
from skysweep.vision.types import Floats


def as_image(matrix: cv2.typing.MatLike) -> Image:
    """Give a result of OpenCV its type. Nothing is copied."""
    return np.asarray(matrix, np.uint8)


def interpolation_for(scale: float) -> int:
    """Shrinking averages over areas, because bilinear sampling would alias."""
    return cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR


def zoomed(image: Image, scale: float) -> Image:
    return as_image(cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation_for(scale)))


def with_grain(image: Image, noise: Floats, levels: float) -> Image:
    """Add standard normal `noise`, scaled to a deviation of `levels`, as a sensor does."""
    return as_image(cv2.addWeighted(image, 1, noise, levels, 0, dtype=cv2.CV_8U))


def through_jpeg(image: Image, quality: int) -> Image:
    encoded = np.frombuffer(encode_jpeg(image, quality), np.uint8)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)


def overlap_at(canvas: np.ndarray, left: int, top: int, side: int) -> tuple[np.ndarray, tuple[slice, slice]]:
    """The window of `canvas` that a square at this corner covers, and the part of the square inside it."""
    window = canvas[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    row, column = max(-top, 0), max(-left, 0)
    return window, np.s_[row : row + window.shape[0], column : column + window.shape[1]]
