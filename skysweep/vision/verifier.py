"""Takes a closer look at a few candidate boxes, with a network too costly for the whole frame."""

from pathlib import Path

import cv2
import numpy as np

from skysweep.vision.boxes import longer_sides
from skysweep.vision.runtime import NormalisingNetwork, model_file
from skysweep.vision.types import Detections, Floats, Image, Precision

CROP_PX = 96
CONTEXT = 2.0
"""A crop's side over its box's longer side."""

_PIXELS_A_CROP, _FEWEST_CROPS = 50_000, 8
_BATCH = 12
_WEAKEST_CHECKED_LOGIT = -1.0
_WEAK_LOGIT, _MOST_UNCHECKED_LOGIT = -2.0, 1.0


class Verifier:
    """One thread at a time may call it."""

    def __init__(
        self, model_dir: Path | None = None, threads: int = 0, precision: Precision = "auto"
    ) -> None:
        self._network = NormalisingNetwork(model_file("verifier.onnx", model_dir), threads, precision)

    def __call__(self, image: Image, candidates: Detections) -> tuple[Floats, Floats]:
        """For the first stage's candidates: a logit that each is on a person, and the improved boxes.

        Only the strongest are checked, as many as the picture's area pays for. The next take the logit of
        the last few checked, which is high in a crowd and low among rocks.
        """
        height, width = image.shape[:2]
        boxes, worth = candidates.boxes, int((candidates.scores > _WEAKEST_CHECKED_LOGIT).sum())
        logits = np.full(len(boxes), _WEAK_LOGIT, np.float32)
        if not worth:
            return logits, boxes
        checked = boxes[: min(worth, max(_FEWEST_CROPS, height * width // _PIXELS_A_CROP))]
        centres = np.tile((checked[:, :2] + checked[:, 2:]) / 2, 2)
        sides = CONTEXT * longer_sides(checked)
        crops = np.stack(
            [close_up(image, x, y, side) for (x, y, _, _), side in zip(centres, sides, strict=True)]
        )
        answers = [self._network(crops[start : start + _BATCH]) for start in range(0, len(crops), _BATCH)]
        seen, close_boxes = (np.concatenate(parts) for parts in zip(*answers, strict=True))
        logits[:worth] = min(float(np.median(seen[-3:])), _MOST_UNCHECKED_LOGIT)
        logits[: len(seen)] = seen
        improved = boxes.copy()
        improved[: len(seen)] = (checked + centres + close_boxes * sides[:, None]) / 2
        return logits, improved.clip(0, np.array([width, height, width, height], np.float32))


def close_up(image: Image, x: float, y: float, side_px: float) -> Image:
    """The square of this side around `x`, `y`, at the size that the network takes."""
    step = side_px / CROP_PX
    to_image = np.array(
        [[step, 0, x - 0.5 - step * (CROP_PX - 1) / 2], [0, step, y - 0.5 - step * (CROP_PX - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, to_image, (CROP_PX, CROP_PX), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(crop, np.uint8)
