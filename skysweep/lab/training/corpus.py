"""Loads a recipe's pictures, split into those to train on and those to calibrate on."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.footage.video.files import read_picture
from skysweep.lab.training.labels import Labelled, class_names, find_pictures, read_coco, read_labels
from skysweep.lab.training.recipe import Dataset, Recipe
from skysweep.vision.boxes import overlaps
from skysweep.vision.types import Floats

IGNORED = -1
"""The class of an area that is neither an object nor background."""

_DECODED_BYTES = 3 << 30


@dataclass
class Picture:
    """A picture, its boxes and the class index of each. It stays decoded while memory allows."""

    path: Path
    boxes: Floats
    classes: NDArray[np.int32]
    area_px: int = 0
    decoded: Image | None = None

    @property
    def image(self) -> Image:
        return read_picture(self.path) if self.decoded is None else self.decoded


@dataclass(frozen=True)
class Corpus:
    """The pictures of each source."""

    classes: tuple[str, ...]
    training: dict[Dataset, list[Picture]]
    calibration: list[Picture]


def load_corpus(data_dir: Path, recipe: Recipe) -> Corpus:
    """Read every label and picture, so that a bad one stops the run before it starts."""
    labelled = {source: _read_source(data_dir, source, recipe.held_out) for source in recipe.sources}
    classes = class_names(picture for pictures in labelled.values() for picture in pictures)
    if not classes:
        raise InputError(f"{data_dir}: the labels hold no box")
    training: dict[Dataset, list[Picture]] = {}
    calibration: list[Picture] = []
    room_bytes = _DECODED_BYTES
    with ThreadPoolExecutor() as pool:
        for source, originals in labelled.items():
            pictures = [to_picture(original, classes, source.min_aspect) for original in originals]
            images = pool.map(read_picture, [p.path for p in pictures])
            for picture, image in zip(pictures, images, strict=True):
                picture.area_px = image.shape[0] * image.shape[1]
                if (room_bytes := room_bytes - image.nbytes) > 0:
                    picture.decoded = image
            # The split goes by name, so that adding pictures never moves an old one across it.
            aside = [zlib.crc32(p.path.name.encode()) / 2**32 < recipe.calibration_share for p in pictures]
            training[source] = [p for p, out in zip(pictures, aside, strict=True) if not out or all(aside)]
            calibration += [p for p, out in zip(pictures, aside, strict=True) if out and not all(aside)]
    return Corpus(classes, training, calibration)


def to_picture(labelled: Labelled, classes: tuple[str, ...], min_aspect: float = 0.0) -> Picture:
    """Labels as arrays. Boxes whose height over width is under `min_aspect` become ignored areas."""
    boxes = np.array(labelled.boxes + labelled.ignored, np.float32).reshape(-1, 4)
    indices = np.array([*map(classes.index, labelled.names), *[IGNORED] * len(labelled.ignored)], np.int32)
    indices[boxes[:, 3] - boxes[:, 1] < min_aspect * (boxes[:, 2] - boxes[:, 0])] = IGNORED
    return Picture(labelled.path, boxes, indices)


def _read_source(data_dir: Path, source: Dataset, held_out: tuple[str, ...]) -> list[Labelled]:
    path = data_dir / source.path
    pictures = read_labels(path) if source.labelled else [Labelled(file) for file in find_pictures(path)]
    pictures = [p for p in pictures if fnmatch(p.path.name, source.only)]
    pictures = [p for p in pictures if not any(fnmatch(p.path.name, pattern) for pattern in held_out)]
    if not pictures:
        raise InputError(f"{path}: no picture is left to train on")
    if source.extra_labels:
        extras = {extra.path: extra for extra in read_coco(Path(source.extra_labels), path)}
        pictures = [_amended(p, extras[p.path]) if p.path in extras else p for p in pictures]
    return pictures


def _amended(picture: Labelled, extra: Labelled) -> Labelled:
    """The extra boxes, and those of the picture's own that none of them replaces."""
    own, added = (np.array(one.boxes, np.float32).reshape(-1, 4) for one in (picture, extra))
    kept = np.flatnonzero(overlaps(own, added).max(axis=1, initial=0) < 0.4)
    return Labelled(
        picture.path,
        [picture.boxes[index] for index in kept] + extra.boxes,
        [picture.names[index] for index in kept] + extra.names,
        picture.ignored + extra.ignored,
    )
