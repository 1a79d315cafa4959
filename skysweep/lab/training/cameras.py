"""Makes a picture look as if another camera took it."""

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.footage.video.files import encode_jpeg
from skysweep.lab.simulate.noise import log_uniform, white_noise

_LEVELS = np.linspace(0, 1, 256)[:, None]
_PALETTES = (
    cv2.COLORMAP_INFERNO,
    cv2.COLORMAP_MAGMA,
    cv2.COLORMAP_PLASMA,
    cv2.COLORMAP_HOT,
    cv2.COLORMAP_JET,
    cv2.COLORMAP_TURBO,
    cv2.COLORMAP_RAINBOW,
    cv2.COLORMAP_VIRIDIS,
)


def recoloured(image: Image, rng: np.random.Generator, amount: float = 1.0) -> Image:
    """Another white balance, saturation, exposure and tone curve."""
    saturation = float(np.exp(amount * rng.normal(-0.05, 0.35)))
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    hue = amount * rng.normal(0, 0.12)
    matrix += hue * np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    gains = np.exp(amount * (rng.normal(0, 0.2) + rng.normal(0, 0.05, 3)))
    curve = _LEVELS ** np.exp(amount * rng.normal(0, 0.25)) * gains
    return _mapped(np.asarray(cv2.transform(image, matrix), np.uint8), curve)


def in_palette(image: Image, rng: np.random.Generator) -> Image:
    """A white-hot thermal picture as white-hot, black-hot or in false colour."""
    curve = _LEVELS ** np.exp(rng.normal(0, 0.25)) * rng.uniform(0.85, 1.15)
    kind = rng.random()
    grey = _mapped(image, np.repeat(1 - curve if 0.45 < kind < 0.7 else curve, 3, axis=1))
    return grey if kind < 0.7 else np.asarray(cv2.applyColorMap(grey, int(rng.choice(_PALETTES))), np.uint8)


def _mapped(image: Image, curves: np.ndarray) -> Image:
    return np.asarray(cv2.LUT(image, (curves * 255 + 0.5).clip(0, 255).astype(np.uint8)[None]), np.uint8)


def through_lens(image: Image, rng: np.random.Generator) -> Image:
    """Now and then out of focus, smeared by motion or over-sharpened."""
    kind = rng.random()
    if kind < 0.12:
        return np.asarray(cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.0)), np.uint8)
    if kind < 0.2:
        kernel = np.zeros((5, 5), np.float32)
        x, y = rng.integers(-2, 3, 2).tolist()
        cv2.line(kernel, (2 - x, 2 - y), (2 + x // 2, 2 + y // 2), (1,))
        return np.asarray(cv2.filter2D(image, -1, kernel / kernel.sum()), np.uint8)
    if kind < 0.4:
        amount = rng.uniform(0.3, 1.5)
        soft = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.7, 1.5))
        return np.asarray(cv2.addWeighted(image, 1 + amount, soft, -amount, 0), np.uint8)
    return image


def recorded(image: Image, rng: np.random.Generator) -> Image:
    """Now and then with sensor grain, and with a codec's blocks."""
    if rng.random() < 0.3:
        grain = white_noise(rng, image.shape)
        image = np.asarray(
            cv2.addWeighted(image, 1, grain, log_uniform(rng, 1, 7), 0, dtype=cv2.CV_8U), np.uint8
        )
    if rng.random() < 0.5:
        encoded = np.frombuffer(encode_jpeg(image, int(rng.integers(45, 96))), np.uint8)
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)
    return image
