"""Whether a picture shows the ground at all, and how sharply, judged from a grid of small patches."""

from typing import NamedTuple

import numpy as np

from skysweep.vision.types import Floats, Image

ROWS, COLUMNS = 6, 8
_PATCH_PX = 20
_LAG_PX = 4
_ROUNDING = 0.5
"""The mean square of a second difference that rounding to whole grey levels alone makes."""

_BLACK, _WHITE = 3.0, 254.5
_LEAST_DETAIL = 3.0
_LEAST_RANGE = 1.5
_PLAIN_SPREAD = 10.0


class Clarity(NamedTuple):
    lit: Floats
    """For each patch, 0 if it is black or burnt out, and otherwise 1."""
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
        return Clarity(np.zeros((ROWS, COLUMNS), np.float32), 0.0)
    levels = patches.mean((1, 2))
    lit = (levels > _BLACK) & (levels < _WHITE)
    fine, coarse = (
        np.array([_detail(each, lag) for each in (patches, patches.swapaxes(1, 2))]) for lag in (1, _LAG_PX)
    )
    detailed = lit & (coarse.max(0) > _LEAST_DETAIL)
    sharpness: float | None
    if detailed.sum() > lit.sum() / 8:
        shares = np.maximum(fine - _ROUNDING, 0)[:, detailed] / np.maximum(coarse[:, detailed], _ROUNDING)
        # The middle patch, so that a controller's sharp graphics decide nothing; the worse way, for smears.
        sharpness = float(np.sort(shares)[:, shares.shape[1] // 2].min())
    else:
        plain = lit.any() and np.ptp(patches[lit]) > _LEAST_RANGE and levels[lit].std() < _PLAIN_SPREAD
        sharpness = None if plain else 0.0
    return Clarity(lit.astype(np.float32).reshape(ROWS, COLUMNS), sharpness)


def _detail(patches: Floats, lag: int) -> Floats:
    """The mean square of each patch's second differences, which an even slope of light does not change."""
    bends = patches[:, 2 * lag :] + patches[:, : -2 * lag] - 2 * patches[:, lag:-lag]
    energies: Floats = np.einsum("ijk,ijk->i", bends, bends) / bends[0].size
    return energies


def is_same(patches: Floats, before: Floats) -> bool:
    """Whether this is the same picture, but for what encoding it again would change."""
    if patches.shape != before.shape or not patches.size:
        return False
    change, contrast = (patches - before).var((1, 2)), patches.var((1, 2))
    return bool((change <= 0.15 * contrast)[contrast > 0].sum() > 0.75 * (contrast > 0).sum())
