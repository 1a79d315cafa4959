"""Composes the detector's training crops: a mosaic of views, with pasted people, in some weather."""

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import log_uniform
from skysweep.lab.simulate.pixels import as_image, interpolation_for
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.lab.training.cameras import in_palette, recoloured, recorded, through_lens
from skysweep.lab.training.clutter import add_relief, add_specks
from skysweep.lab.training.corpus import IGNORED, Corpus, Picture
from skysweep.lab.training.cutouts import Cutouts
from skysweep.lab.training.paste import Paster
from skysweep.lab.training.recipe import Dataset, Recipe
from skysweep.lab.training.views import TrainingView, blank_view, random_view
from skysweep.vision.boxes import longer_sides
from skysweep.vision.types import Floats

MAX_BOXES = 48
PADDING = -2
"""The class of an unused row of boxes."""

_SMALLEST_PX, _LARGEST_PX = 9, 130
_NARROWEST_VIEW_PX = 40
_LEAST_LIKENESS, _LEAST_CONTRAST_LEVELS = 0.45, 4


class PicturePicker:
    """Draws sources by their share, and a source's pictures so that large ones come up more often."""

    def __init__(self, corpus: Corpus) -> None:
        self._pictures = corpus.training
        self._cumulative = {
            source: np.cumsum([picture.area_px**0.5 for picture in pictures])
            for source, pictures in corpus.training.items()
        }

    def __call__(self, rng: np.random.Generator, thermal: bool | None = None) -> tuple[Dataset, Picture]:
        """A picture from any source, or only from the thermal or the colour ones."""
        sources = [source for source in self._pictures if thermal in (None, source.thermal)]
        source = sources[_draw(np.cumsum([source.share for source in sources]), rng)]
        return source, self._pictures[source][_draw(self._cumulative[source], rng)]


def _draw(cumulative: NDArray[np.float64], rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, rng.uniform(0, cumulative[-1])))


class Crops:
    """Makes one training crop a call."""

    def __init__(self, corpus: Corpus, recipe: Recipe, cutouts: Cutouts) -> None:
        self._recipe = recipe
        self._pick = PicturePicker(corpus)
        self._paste = None
        if recipe.paste_share:
            self._paste = Paster(cutouts, corpus.classes.index("person"), self._background)

    def __call__(self, rng: np.random.Generator) -> dict[str, NDArray[np.generic]]:
        """The crop as `image`, padded `boxes` and `classes`, and if needed its `clear` twin."""
        side = self._recipe.crop_px
        thermal = self._pick(rng)[0].thermal
        mosaic = blank_view(np.zeros((side, side, 3), np.uint8))
        self._fill(mosaic, (0, 0, side, side), thermal, rng)
        clear = through_lens(in_palette(mosaic.image, rng) if thermal else mosaic.image, rng)
        # Frames are enlarged or shrunk after the sensor, and their noise, flakes and blocks with them.
        sensor_scale = log_uniform(rng, 0.5, 1.7) if rng.random() < 0.5 else 1.0
        image = _resized(clear, round(side * sensor_scale))
        if not thermal and rng.random() < self._recipe.weather_share:
            image = degrade(image, str(rng.choice(CONDITIONS)), rng.random() ** 0.5, rng)
        image = _resized(recorded(image, rng), side)

        sizes = longer_sides(mosaic.boxes)
        known = (sizes >= _SMALLEST_PX / min(sensor_scale, 1) ** 0.5) & (sizes <= _LARGEST_PX)
        known &= _visible(mosaic.boxes, clear, image)
        boxes, classes = _padded(mosaic.boxes, np.where(known, mosaic.classes, IGNORED))
        twin = {"clear": clear} if self._recipe.twin_weight else {}
        return {"image": image, "boxes": boxes, "classes": classes, **twin}

    def _fill(
        self, mosaic: TrainingView, area: tuple[int, int, int, int], thermal: bool, rng: np.random.Generator
    ) -> None:
        """Put a view in the corner of `area`, then fill what it leaves."""
        x, y, width, height = area
        if min(width, height) < _NARROWEST_VIEW_PX:
            if width and height:
                ground = None if thermal else self._background(max(width, height), rng)
                filler = rng.integers(256) if ground is None else ground[:height, :width]
                mosaic.image[y : y + height, x : x + width] = filler
            return
        source, picture = self._pick(rng, thermal)
        view = random_view(picture, width, height, source.turn_share, rng)
        if not thermal:
            if not len(view.boxes) and rng.random() < 0.3:
                add_relief(view.image, rng)
            if rng.random() < 0.3:
                add_specks(view.image, rng)
            # Ground that has its own people needs fewer pasted ones.
            share = self._recipe.paste_share * (0.25 if len(view.boxes) else 1)
            if self._paste and rng.random() < share:
                self._paste(view, rng)
            view.image = recoloured(view.image, rng)
        rows, columns = view.image.shape[:2]
        mosaic.image[y : y + rows, x : x + columns] = view.image
        mosaic.add(view.boxes + np.array([x, y, x, y], np.float32), view.classes)
        self._fill(mosaic, (x + columns, y, width - columns, rows), thermal, rng)
        self._fill(mosaic, (x, y + rows, width, height - rows), thermal, rng)

    def _background(self, side: int, rng: np.random.Generator) -> Image | None:
        for _ in range(4):
            view = random_view(self._pick(rng, False)[1], side, side, 1.0, rng)
            if not len(view.boxes) and view.image.shape[:2] == (side, side):
                return view.image
        return None


def _visible(boxes: Floats, clear: Image, degraded: Image) -> NDArray[np.bool_]:
    """Whether each box still shows what it did. Asking for people whom weather erased teaches guessing."""
    before, after = (_resized(image, len(image) // 2).astype(np.float32) for image in (clear, degraded))
    visible = []
    for x0, y0, x1, y1 in (boxes / 2 + [-1, -1, 2, 2]).clip(0).astype(int):
        first, second = (part - part.mean((0, 1)) for part in (before[y0:y1, x0:x1], after[y0:y1, x0:x1]))
        likeness = np.vdot(first, second) / np.sqrt(np.vdot(first, first) * np.vdot(second, second) + 1e-6)
        visible.append(likeness > _LEAST_LIKENESS and first.std() > _LEAST_CONTRAST_LEVELS)
    return np.array(visible, bool)


def _resized(image: Image, side: int) -> Image:
    return as_image(cv2.resize(image, (side, side), interpolation=interpolation_for(side / len(image))))


def _padded(boxes: Floats, classes: NDArray[np.int32]) -> tuple[Floats, NDArray[np.int64]]:
    """Exactly `MAX_BOXES` rows. Boxes beyond them are covered by one ignored area."""
    rows, kinds = np.zeros((MAX_BOXES, 4), np.float32), np.full(MAX_BOXES, PADDING, np.int64)
    order = np.argsort(boxes[:, 1])
    count = min(len(order), MAX_BOXES)
    rows[:count], kinds[:count] = boxes[order[:count]], classes[order[:count]]
    if len(order) > MAX_BOXES:
        rest = boxes[order[MAX_BOXES - 1 :]]
        rows[-1], kinds[-1] = [*rest[:, :2].min(0), *rest[:, 2:].max(0)], IGNORED
    return rows, kinds
