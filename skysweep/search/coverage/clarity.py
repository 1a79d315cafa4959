"""Whether a picture shows the ground at all, and how sharply, judged from a grid of small patches."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.geo.camera import Points
from skysweep.vision.types import Floats

ROWS, COLUMNS = 6, 8
_PATCH_PX = 28
_COARSE_PX = 8
_WAYS = ((0, 1), (1, 0), (1, 1), (1, -1))
_JUDGED_PATCHES = 24

_LEVELS = (2.5, 8, 16, 32, 254, 255)
_KEPT_BY_LEVEL = (0.0, 0.7, 0.95, 1.0, 1.0, 0.0)

# Detail is in grey levels squared. Spread is the standard deviation of the patches' levels.
_LEAST_DETAIL = 3.0
_CODEC_DETAIL = 1.0
_SENSOR_DETAIL = 100.0
_OVER_NOISE = 1.6
_LEAST_SPREAD = 0.4
_PLAIN_BEND = 2.5
_FULL_SPREAD = 20.0


class Clarity(NamedTuple):
    light: Points
    """For each patch, the share of recall that its brightness leaves: 0 if it is black or burnt out."""
    sharpness: float | None
    """Fine detail as a share of coarser detail; None for plain ground, which has neither."""


def sample_patches(image: Image, step_px: int) -> Floats:
    """Patches × rows × columns of the green channel, taking every so many pixels."""
    height, width = image.shape[0] // ROWS, image.shape[1] // COLUMNS
    step_px = max(min(step_px, min(height, width) // _PATCH_PX), 1)
    span_px = min(step_px * _PATCH_PX, height, width)
    top, left = (height - span_px) // 2, (width - span_px) // 2
    parts = image[: height * ROWS, : width * COLUMNS, 1].reshape(ROWS, height, COLUMNS, width)
    patches = parts[:, top : top + span_px : step_px, :, left : left + span_px : step_px].swapaxes(1, 2)
    return patches.copy().astype(np.float32).reshape(ROWS * COLUMNS, *patches.shape[2:])


def judge(patches: Floats) -> Clarity:
    levels = patches.mean((1, 2))
    light = np.interp(levels, _LEVELS, _KEPT_BY_LEVEL)
    lit = light > 0
    is_judged = lit.any() and patches.shape[1] > 2 * _COARSE_PX
    sharpness = _sharpness(patches[lit], float(levels[lit].std()), levels) if is_judged else 0.0
    return Clarity(light.reshape(ROWS, COLUMNS), sharpness)


def _sharpness(patches: Floats, spread: float, levels: Floats) -> float | None:
    if spread < _LEAST_SPREAD:  # The picture is one colour or only noise, as behind a lens cap.
        return 0.0
    grain = _detail(patches, 0, 1)
    coarse = np.maximum(_detail(patches, _COARSE_PX, 0), _detail(patches, 0, _COARSE_PX))
    detailed = np.flatnonzero(coarse > _OVER_NOISE * grain + _LEAST_DETAIL)
    if len(detailed) <= len(patches) / 8:
        # Light and dark parts with no edge between them are blur, unless the grain is too strong for noise.
        bend = np.median(np.abs(np.diff(levels.reshape(ROWS, COLUMNS), 2)))
        return None if bend < _PLAIN_BEND or np.median(grain) > _SENSOR_DETAIL else 0.0
    judged = detailed[coarse[detailed].argsort()[-_JUDGED_PATCHES:]]
    patches = patches[judged]
    # Noise adds the same at one pixel and at two, so the difference is the picture's, and the codec's.
    fine = np.array(
        [_detail(patches, 2 * down, 2 * right) - _detail(patches, down, right) for down, right in _WAYS]
    )
    shares = (fine - _CODEC_DETAIL * min(spread / _FULL_SPREAD, 1) ** 2) / coarse[judged]
    # The lower quartile ignores a controller's graphics, and the worst direction catches motion blur.
    return float(np.sort(shares)[:, len(judged) // 4].min())


def _detail(patches: Floats, down: int, right: int) -> Floats:
    """The mean square of each patch's second differences, which an even slope of light does not change."""
    side = patches.shape[1]
    lag, flat = down * side + right, patches.ravel()
    bends = np.zeros(len(flat), np.float32)
    inner = np.add(flat[2 * lag :], flat[: -2 * lag], out=bends[lag:-lag])
    cv2.scaleAdd(flat[lag:-lag], -2, inner, dst=inner)
    bends *= bends
    return bends.reshape(len(patches), -1) @ _within(side, down, abs(right))


@cache
def _within(side: int, down: int, right: int) -> Floats:
    """Weights for a mean over the pixels whose neighbours are in the same patch."""
    weights = np.zeros((side, side), np.float32)
    weights[down : side - down, right : side - right] = 1 / (side - 2 * down) / (side - 2 * right)
    return weights.ravel()


def is_same(patches: Floats, before: Floats) -> bool:
    """Whether this is the same picture, but for what encoding it again would change."""
    if patches.shape != before.shape or not patches.size:
        return False
    now, then = (each[:, ::7].reshape(len(each), -1) for each in (patches, before))
    change, contrast = (now - then).var(1), now.var(1)
    return bool((change <= 0.15 * contrast)[contrast > 0].sum() > 0.75 * (contrast > 0).sum())
