"""Low light: undo the camera's processing, take light away, add sensor noise, and process again."""

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import clouds, log_uniform, resized, white_noise
from skysweep.lab.simulate.pixels import as_image
from skysweep.vision.types import Floats

_GRID = 64
_LEVELS = np.linspace(0, 1, 256)
# Blue, green, red: sodium, tungsten, white LED and mercury.
_LAMP_COLOURS = np.array([(0.15, 0.6, 1.3), (0.5, 0.85, 1.2), (1.1, 1.0, 0.9), (0.9, 1.1, 0.7)])


def daylight_share(strength: float) -> float:
    """The light that is left, as a share of daylight."""
    return float(np.exp(np.interp(strength, (0.0, 0.8, 1.0), np.log((1.0, 0.04, 0.01)))))


def _response(light: Floats, gamma: float | None, contrast: float) -> Floats:
    """Linear light to display value: a power law, or sRGB without `gamma`, then an S-shaped tone curve."""
    srgb = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    value = light ** (1 / gamma) if gamma else srgb
    return np.asarray(value + contrast * (3 * value**2 - 2 * value**3 - value), np.float32)


def _illumination(light: float, strength: float, rng: np.random.Generator) -> Floats:
    """Light over the frame: uneven and tinted, on some nights with pools under lamps."""
    tint = np.exp(strength * (rng.normal(0.05, 0.16) * np.array([1, 0, -1]) + rng.normal(0, 0.04, 3)))
    uneven = np.exp(strength * rng.uniform(0, 0.35) * clouds(rng, _GRID, _GRID, _GRID / 2, octaves=2))
    field = light * uneven[..., None] * tint
    if rng.random() < 0.3:
        colour = rng.choice(_LAMP_COLOURS)
        rows, columns = np.ogrid[:_GRID, :_GRID]
        for _ in range(rng.integers(1, 5)):
            row, column = rng.uniform(0, _GRID, 2)
            spread = ((rows - row) ** 2 + (columns - column) ** 2) / rng.uniform(3, 12) ** 2
            field += (strength * log_uniform(rng, 0.04, 0.9) / (1 + spread) ** 2.5)[..., None] * colour
    return np.asarray(field, np.float32)


class Darkness:
    """One night and one camera. The noise is new in every frame."""

    def __init__(self, strength: float, rng: np.random.Generator) -> None:
        light = daylight_share(strength)
        gamma = rng.uniform(2.0, 2.4) if rng.random() < 0.65 else None
        contrast = rng.uniform(0, 0.6) if rng.random() < 0.3 else 0.0
        # Half of the cameras win back part of the exposure by gain, and amplify the noise with it.
        gain = light ** -rng.uniform(0.1, 0.65) if rng.random() < 0.5 else 1.0
        # The output table is indexed by the square root of the light, which keeps the shadows' steps fine.
        squares = (_LEVELS**2).astype(np.float32)
        display = _response(squares, gamma, contrast)
        self._to_display = np.round(display * 255).astype(np.uint8)
        self._to_light = np.interp(_LEVELS, display, squares).astype(np.float32)

        crosstalk = rng.uniform(0, 0.3)
        white_balance = np.array([rng.uniform(1.2, 1.9), 1, rng.uniform(1.3, 2.2)])
        to_sensor = ((1 - crosstalk) * np.eye(3) + crosstalk / 3) / white_balance[:, None]
        full_well_electrons = log_uniform(rng, 2_000, 60_000)
        self._to_electrons = to_sensor * full_well_electrons
        self._from_electrons = np.linalg.inv(self._to_electrons) * gain
        self._read_variance = rng.uniform(1, 3.5) ** 2
        self._illumination = _illumination(light, strength, rng)
        self._denoise_px = strength * rng.uniform(0.5, 1.0) if rng.random() < 0.4 else 0.0

    def __call__(self, image: Image, rng: np.random.Generator) -> Image:
        light = cv2.multiply(cv2.LUT(image, self._to_light), resized(self._illumination, *image.shape[:2]))
        electrons = np.asarray(cv2.transform(light, self._to_electrons), np.float32)
        noise = np.sqrt(electrons + np.float32(self._read_variance))
        noise *= white_noise(rng, image.shape)
        electrons += noise
        np.rint(electrons, out=electrons)
        signal = cv2.transform(electrons, self._from_electrons)
        if self._denoise_px:
            signal = cv2.GaussianBlur(signal, (3, 3), self._denoise_px)
        _, signal = cv2.threshold(signal, 0, 0, cv2.THRESH_TOZERO)
        return as_image(cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(signal), alpha=255), self._to_display))
