"""Endless batches of degraded and clear crops."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset

from skysweep.core.types import Image
from skysweep.footage.video.files import read_picture
from skysweep.lab.simulate.figures import draw_person
from skysweep.lab.simulate.noise import log_uniform
from skysweep.lab.simulate.pixels import zoomed
from skysweep.lab.simulate.weather import degrade
from skysweep.lab.training.enhancers.unified import TEACHERS
from skysweep.lab.training.labels import find_pictures

# The networks are too small to use more, and the pictures are held in memory.
_PICTURES_A_FOLDER = 200
_LONGEST_SIDE_PX = 1280


class Batch(NamedTuple):
    """Pictures are batch × height × width × 3 bytes; `present` has a flag for each of `TEACHERS`."""

    degraded: Tensor
    clear: Tensor
    present: Tensor


def read_folder(folder: Path, rng: np.random.Generator) -> list[Image]:
    """A sample of the pictures under `folder`."""
    files = find_pictures(folder)
    pictures = (read_picture(files[index]) for index in rng.permutation(len(files))[:_PICTURES_A_FOLDER])
    return [zoomed(each, min(_LONGEST_SIDE_PX / max(each.shape), 1)) for each in pictures]


class Pairs(IterableDataset[Batch]):
    """Every folder counts equally, however many pictures it has."""

    def __init__(
        self, folders: Sequence[Sequence[Image]], conditions: Sequence[str], batch_size: int, crop_px: int
    ) -> None:
        self._folders = folders
        self._conditions = conditions
        self._batch_size = batch_size
        self._crop_px = crop_px

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(torch.initial_seed())  # Each loader process has its own seed.
        while True:
            conditions = [str(name) for name in rng.choice(self._conditions, self._batch_size)]
            clear = [self._crop(rng) for _ in conditions]
            # Heavy weather is drawn more often: it is the harder part.
            degraded = [
                degrade(crop, name, rng.power(2), rng) for crop, name in zip(clear, conditions, strict=True)
            ]
            present = [[teacher in name for teacher in TEACHERS] for name in conditions]
            yield Batch(*(torch.from_numpy(np.array(part)) for part in (degraded, clear, present)))

    def _crop(self, rng: np.random.Generator) -> Image:
        folder = self._folders[int(rng.integers(len(self._folders)))]
        picture = folder[int(rng.integers(len(folder)))]
        side = min(round(self._crop_px * log_uniform(rng, 1, 2)), *picture.shape[:2])
        top, left = (rng.integers(length - side + 1) for length in picture.shape[:2])
        window = picture[top : top + side, left : left + side]
        square = cv2.resize(window, (self._crop_px, self._crop_px))
        crop = np.rot90(square, int(rng.integers(4))).astype(np.uint8, "C")
        # Shuffled channels keep the ground's usual green from being learned as a cast.
        if rng.random() < 0.7:
            crop = np.take(crop, rng.permutation(3), axis=2)
        # An enhancer that rarely saw a person would take one for a flake or for noise.
        if rng.random() < 0.6:
            x, y = rng.uniform(0, self._crop_px, 2)
            draw_person(crop, x, y, log_uniform(rng, 0.025, 0.08), rng)
        return crop
