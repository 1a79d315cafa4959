"""People and other things with an alpha channel, to paste on other ground."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.lab.simulate.pixels import zoomed
from skysweep.lab.training.corpus import IGNORED, Corpus, Picture
from skysweep.lab.training.labels import find_pictures
from skysweep.lab.training.recipe import Recipe
from skysweep.vision.boxes import intersections, longer_sides
from skysweep.vision.types import Floats

_SMALLEST_PX = 28
_MARGIN_PX = 8
_THING_PX = 40


@dataclass(frozen=True)
class Cutouts:
    """Blue, green, red and alpha: upright `portraits`, `aerial` people, and `things` that are not people."""

    portraits: list[Image]
    aerial: list[Image]
    things: list[Image]


def load_cutouts(data_dir: Path, corpus: Corpus, recipe: Recipe) -> Cutouts:
    """The recipe's folder of portraits, and what GrabCut separates cleanly in the sources marked for it."""

    def gathered(cut: Callable[[Picture], list[Image]], kind: str) -> list[Image]:
        pictures = [p for source, group in corpus.training.items() if source.cut_out == kind for p in group]
        with ThreadPoolExecutor() as pool:
            return [cutout for cutouts in pool.map(cut, pictures) for cutout in cutouts]

    return Cutouts(load_portraits(data_dir, recipe), gathered(_people, "people"), gathered(_things, "things"))


def load_portraits(data_dir: Path, recipe: Recipe) -> list[Image]:
    """The recipe's folder of upright people, if it has one."""
    return [_read(path) for path in find_pictures(data_dir / recipe.cutouts)] if recipe.cutouts else []


def _read(path: Path) -> Image:
    cutout = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if cutout is None or cutout.shape[2:] != (4,) or cutout.dtype != np.uint8:
        raise InputError(f"{path}: a cutout must be an 8-bit picture with an alpha channel")
    return np.asarray(cutout, np.uint8)


def _people(picture: Picture) -> list[Image]:
    alone = (intersections(picture.boxes, picture.boxes) > 0).sum(axis=1) == 1
    usable = alone & (picture.classes != IGNORED) & (longer_sides(picture.boxes) >= _SMALLEST_PX)
    image = picture.image
    cutouts = (_grab(image, box, least_span=0.78) for box in picture.boxes[usable])
    return [cutout for cutout in cutouts if cutout is not None and 0.3 < cutout[..., 3].mean() / 255 < 0.72]


def _things(picture: Picture) -> list[Image]:
    """Whatever stands out most from its surroundings, away from every box, at three sizes."""
    original, cutouts = picture.image, []
    for zoom in (1, 0.5, 0.25):
        image = zoomed(original, zoom)
        salience = cv2.absdiff(cv2.blur(image, (15, 15)), cv2.blur(image, (55, 55))).sum(axis=2)
        for _ in range(2 + round(salience.size**0.5 / 150)):
            y, x = np.unravel_index(salience.argmax(), salience.shape)
            salience[max(y - 40, 0) : y + 40, max(x - 40, 0) : x + 40] = 0
            box = (np.array([x, y, x, y]) + np.array([-1, -1, 1, 1]) * _THING_PX / 2).astype(np.float32)
            if not intersections(box[None] / zoom, picture.boxes).any():
                cutouts.append(_grab(image, box, least_span=0.3))
    return [cutout for cutout in cutouts if cutout is not None]


def _grab(image: Image, box: Floats, least_span: float) -> Image | None:
    """What GrabCut finds in `box`, if that spans enough of the box's width and height."""
    x0, y0, x1, y1 = box.round().astype(int).tolist()
    if min(x0, y0, image.shape[1] - x1, image.shape[0] - y1, x1 - x0, y1 - y0) < _MARGIN_PX:
        return None
    window = image[y0 - _MARGIN_PX : y1 + _MARGIN_PX, x0 - _MARGIN_PX : x1 + _MARGIN_PX].copy()
    mask = np.zeros(window.shape[:2], np.uint8)
    inside = (_MARGIN_PX, _MARGIN_PX, x1 - x0, y1 - y0)
    cv2.setRNGSeed(0)
    cv2.grabCut(window, mask, inside, np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_RECT)
    alpha = (mask & 1) * np.uint8(255)
    left, top, width, height = cv2.boundingRect(alpha)
    if min(width / inside[2], height / inside[3]) < least_span:
        return None
    return np.dstack([window, alpha])[top : top + height, left : left + width].copy()
