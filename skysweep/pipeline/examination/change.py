"""How much a person's outline changes between looks, as it does when they wave."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.vision.types import Floats

_SIDE_PX, _BOX_PX = 96, 32
_BODY = np.s_[26:70, 26:70]
_ALIGNED = np.s_[16:80, 16:80]
_CHANGED_SHARE = 0.3
"""A pixel has changed if it differs by this share of the contrast between the person and the ground."""


def change(pictures: Sequence[Image]) -> float:
    """The largest area that differs between one stored picture and the next, over the box's side squared."""
    smooth = [
        cv2.GaussianBlur(cv2.resize(each, (_SIDE_PX, _SIDE_PX)).astype(np.float32), (0, 0), 0.8)
        for each in pictures
    ]
    return max((_differing(*pair) for pair in pairwise(np.array(smooth, np.float32))), default=0.0)


def _differing(before: Floats, after: Floats) -> float:
    # A box grows and shifts as an arm goes out, and the picture with it.
    ours, theirs = (np.ascontiguousarray(each[_ALIGNED].mean(2)) for each in (before, after))
    try:
        _, warp = cv2.findTransformECC(
            ours, theirs, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, (cv2.TERM_CRITERIA_COUNT, 20, 0)
        )
    except cv2.error:  # The pictures are too unlike to align.
        return 1.0
    warp = np.asarray(warp, np.float64)
    warp[:, 2] += (np.eye(2) - warp[:, :2]) @ [_ALIGNED[0].start, _ALIGNED[1].start]
    moved = cv2.warpAffine(after, warp, (_SIDE_PX, _SIDE_PX), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    gaps = (moved - before)[_BODY]
    contrast = np.percentile(np.abs(before[_BODY] - np.median(before, (0, 1))).max(2), 98)
    return float(
        (np.abs(gaps - np.median(gaps, (0, 1))).max(2) > _CHANGED_SHARE * contrast).sum() / _BOX_PX**2
    )
