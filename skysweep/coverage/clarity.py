"""Whether a picture shows the ground at all, and how sharply, judged from a grid of small patches."""

from typing import NamedTuple

import numpy as np

from skysweep.geo.camera import Points
from skysweep.vision.types import Floats, Image

ROWS, COLUMNS = 6, 8
_PATCH_PX = 20
_LAG_PX = 4
_ROUNDING = 0.5
"""The mean square of a second difference that rounding to whole grey levels alone makes."""

_WAYS = ((0, 1), (1, 0), (1, 1), (1, -1))

_LEVELS = (3, 8, 16, 254, 255)
_KEPT_BY_LEVEL = (0.0, 0.6, 1.0, 1.0, 0.0)
_LEAST_DETAIL = 3.0
_LEAST_SPREAD = 0.4
_PLAIN_SPREAD = 10.0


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
    return patches.astype(np.float32, order="C").reshape(ROWS * COLUMNS, *patches.shape[2:])


def judge(patches: Floats) -> Clarity:
    if patches.shape[1] <= 2 * _LAG_PX:
        return Clarity(np.zeros((ROWS, COLUMNS)), 0.0)
    levels = patches.mean((1, 2))
    light = np.interp(levels, _LEVELS, _KEPT_BY_LEVEL)
    coarse = np.maximum(_detail(patches, _LAG_PX, 0), _detail(patches, 0, _LAG_PX))
    lit = light > 0
    spread = levels[lit].std() if lit.any() else 0.0
    detailed = lit & (coarse > _LEAST_DETAIL)
    sharpness: float | None
    if spread < _LEAST_SPREAD:  # One colour, or only noise, as behind a lens cap.
        sharpness = 0.0
    elif detailed.sum() > lit.sum() / 8:
        fine = np.array([_detail(patches, *way) for way in _WAYS])
        shares = np.maximum(fine - _ROUNDING, 0)[:, detailed] / coarse[detailed]
        # The middle patch, so that a controller's sharp graphics decide nothing; the worst way, for smears.
        sharpness = float(np.sort(shares)[:, shares.shape[1] // 2].min())
    else:
        sharpness = None if spread < _PLAIN_SPREAD else 0.0
    return Clarity(light.reshape(ROWS, COLUMNS), sharpness)


def _detail(patches: Floats, down: int, right: int) -> Floats:
    """The mean square of each patch's second differences, which an even slope of light does not change."""
    count, side, _ = patches.shape
    lag, flat = down * side + right, patches.reshape(count, -1)
    bends = np.zeros_like(flat)
    bends[:, lag:-lag] = flat[:, 2 * lag :] + flat[:, : -2 * lag] - 2 * flat[:, lag:-lag]
    within = bends.reshape(patches.shape)[:, down : side - down, abs(right) : side - abs(right)]
    energies: Floats = np.einsum("ijk,ijk->i", within, within) / within[0].size
    return energies


def is_same(patches: Floats, before: Floats) -> bool:
    """Whether this is the same picture, but for what encoding it again would change."""
    if patches.shape != before.shape or not patches.size:
        return False
    change, contrast = (patches - before).var((1, 2)), patches.var((1, 2))
    return bool((change <= 0.15 * contrast)[contrast > 0].sum() > 0.75 * (contrast > 0).sum())
