"""Takes a closer look at a few candidate boxes, with a network too costly for the whole frame."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.vision.boxes import longer_sides
from skysweep.vision.engine import Engine
from skysweep.vision.runtime import EVERY_CORE
from skysweep.vision.types import Detections, Floats
from skysweep.vision.weights import model_file

CROP_PX = 96
CONTEXT = 2.0
"""A crop's side over its box's longer side."""

_PIXELS_A_CROP, _FEWEST_CROPS = 50_000, 8
_WEAKEST_CHECKED_LOGIT = -1.0
_WEAK_LOGIT, _MOST_UNCHECKED_LOGIT = -2.0, 1.0


class Verifier:
    """One thread at a time may call it."""

    def __init__(self, model_dir: Path | None = None, engine: Engine = EVERY_CORE) -> None:
        self._network = engine.normalising(model_file("verifier.onnx", model_dir))
        self._batch = engine.batch_pixels // CROP_PX**2

    def __call__(
        self, images: Sequence[Image], candidates: Sequence[Detections]
    ) -> list[tuple[Floats, Floats]]:
        """For each picture's candidates: a logit that each is on a person, and the improved boxes.

        Only the strongest are checked, in a number that grows with the area. The next take the logit of
        the last few checked, which is high in a crowd and low among rocks.
        """
        crops = [_crops(image, found) for image, found in zip(images, candidates, strict=True)]
        every = [crop for each in crops for crop in each]
        answers = [
            self._network(np.stack(every[at : at + self._batch])) for at in range(0, len(every), self._batch)
        ]
        nothing = np.zeros(0, np.float32), np.zeros((0, 4), np.float32)
        ends = np.cumsum([len(each) for each in crops])[:-1]
        logits, boxes = (
            np.split(np.concatenate(parts), ends) for parts in zip(nothing, *answers, strict=True)
        )
        return list(map(_judged, images, candidates, logits, boxes))


def _worth_checking(candidates: Detections) -> int:
    return int((candidates.scores > _WEAKEST_CHECKED_LOGIT).sum())


def _crops(image: Image, candidates: Detections) -> list[Image]:
    budget = max(_FEWEST_CROPS, image.shape[0] * image.shape[1] // _PIXELS_A_CROP)
    boxes = candidates.boxes[: min(_worth_checking(candidates), budget)]
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, CONTEXT * longer_sides(boxes)
    # Python's floats are used because Triton's NumPy 1 rounds float32 scalars differently from NumPy 2.
    return [close_up(image, x, y, side) for x, y, side in np.column_stack([centres, sides]).tolist()]


def _judged(image: Image, candidates: Detections, seen: Floats, close_boxes: Floats) -> tuple[Floats, Floats]:
    logits, boxes = np.full(len(candidates.boxes), _WEAK_LOGIT, np.float32), candidates.boxes.copy()
    if len(seen):
        logits[: _worth_checking(candidates)] = min(float(np.median(seen[-3:])), _MOST_UNCHECKED_LOGIT)
        logits[: len(seen)], checked = seen, boxes[: len(seen)]
        centres, sides = np.tile((checked[:, :2] + checked[:, 2:]) / 2, 2), CONTEXT * longer_sides(checked)
        checked[:] = (checked + centres + close_boxes * sides[:, None]) / 2
    return logits, boxes.clip(0, np.array(image.shape[1::-1] * 2, np.float32))


def close_up(image: Image, x: float, y: float, side_px: float) -> Image:
    """The square of this side around `x`, `y`, at the size that the network takes."""
    step = side_px / CROP_PX
    to_image = np.array(
        [[step, 0, x - 0.5 - step * (CROP_PX - 1) / 2], [0, step, y - 0.5 - step * (CROP_PX - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, to_image, (CROP_PX, CROP_PX), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(crop, np.uint8)
