"""Makes a picture look as if another camera took it."""

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import log_uniform, white_noise
from skysweep.lab.simulate.pixels import as_image, through_jpeg, with_grain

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
    """The picture with another white balance, saturation, exposure and tone curve."""
    saturation = float(np.exp(amount * rng.normal(-0.05, 0.35)))
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    hue = amount * rng.normal(0, 0.12)
    matrix += hue * np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    gains = np.exp(amount * (rng.normal(0, 0.2) + rng.normal(0, 0.05, 3)))
    curve = _LEVELS ** np.exp(amount * rng.normal(0, 0.25)) * gains
    return _mapped(as_image(cv2.transform(image, matrix)), curve)


def in_palette(image: Image, rng: np.random.Generator) -> Image:
    """A white-hot thermal picture as white-hot, black-hot or in false colour."""
    curve = _LEVELS ** np.exp(rng.normal(0, 0.25)) * rng.uniform(0.85, 1.15)
    kind = rng.random()
    grey = _mapped(image, np.repeat(1 - curve if 0.45 < kind < 0.7 else curve, 3, axis=1))
    return grey if kind < 0.7 else as_image(cv2.applyColorMap(grey, int(rng.choice(_PALETTES))))


def _mapped(image: Image, curves: np.ndarray) -> Image:
    return as_image(cv2.LUT(image, (curves * 255 + 0.5).clip(0, 255).astype(np.uint8)[None]))


def through_lens(image: Image, rng: np.random.Generator) -> Image:
    """Sometimes put the picture out of focus, smear it with motion, or over-sharpen it."""
    kind = rng.random()
    if kind < 0.12:
        return as_image(cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.0)))
    if kind < 0.2:
        kernel = np.zeros((5, 5), np.float32)
        x, y = rng.integers(-2, 3, 2).tolist()
        cv2.line(kernel, (2 - x, 2 - y), (2 + x // 2, 2 + y // 2), (1,))
        return as_image(cv2.filter2D(image, -1, kernel / kernel.sum()))
    if kind < 0.4:
        amount = rng.uniform(0.3, 1.5)
        soft = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.7, 1.5))
        return as_image(cv2.addWeighted(image, 1 + amount, soft, -amount, 0))
    return image


def recorded(image: Image, rng: np.random.Generator) -> Image:
    """Sometimes add sensor grain, and sometimes a codec's blocks."""
    if rng.random() < 0.3:
        image = with_grain(image, white_noise(rng, image.shape), log_uniform(rng, 1, 7))
    return through_jpeg(image, int(rng.integers(45, 96))) if rng.random() < 0.5 else image
