"""People with an alpha channel, to paste on other ground."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from skysweep.errors import InputError
from skysweep.training.corpus import IGNORED, Picture
from skysweep.training.labels import find_pictures
from skysweep.vision.boxes import intersections, longer_sides
from skysweep.vision.types import Image

_SMALLEST_PX = 28
_MARGIN_PX = 8


def read_cutouts(folder: Path) -> list[Image]:
    """The pictures in `folder`, as blue, green, red and alpha."""
    cutouts = []
    for path in find_pictures(folder):
        cutout = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        if cutout is None or cutout.shape[2:] != (4,) or cutout.dtype != np.uint8:
            raise InputError(f"{path}: a cutout must be an 8-bit picture with an alpha channel")
        cutouts.append(np.asarray(cutout, np.uint8))
    return cutouts


def cut_out(pictures: list[Picture]) -> list[Image]:
    """The boxed objects that GrabCut separates cleanly from their ground."""
    with ThreadPoolExecutor() as pool:
        return [cutout for cutouts in pool.map(_cut_out, pictures) for cutout in cutouts]


def _cut_out(picture: Picture) -> list[Image]:
    alone = (intersections(picture.boxes, picture.boxes) > 0).sum(axis=1) == 1
    usable = alone & (picture.classes != IGNORED) & (longer_sides(picture.boxes) >= _SMALLEST_PX)
    image, cutouts = picture.image, []
    for x0, y0, x1, y1 in picture.boxes[usable].round().astype(int):
        if min(x0, y0, image.shape[1] - x1, image.shape[0] - y1) < _MARGIN_PX or min(x1 - x0, y1 - y0) < 8:
            continue
        window = image[y0 - _MARGIN_PX : y1 + _MARGIN_PX, x0 - _MARGIN_PX : x1 + _MARGIN_PX].copy()
        mask = np.zeros(window.shape[:2], np.uint8)
        inside = (_MARGIN_PX, _MARGIN_PX, int(x1 - x0), int(y1 - y0))
        cv2.setRNGSeed(0)
        cv2.grabCut(window, mask, inside, np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_RECT)
        alpha = (mask & 1) * np.uint8(255)
        left, top, width, height = cv2.boundingRect(alpha)
        spans_box = width > 0.75 * inside[2] and height > 0.8 * inside[3]
        if spans_box and 0.3 < np.count_nonzero(alpha) / (width * height) < 0.72:
            cutouts.append(np.dstack([window, alpha])[top : top + height, left : left + width].copy())
    return cutouts
