"""The light detector, which marks the centres of people in a picture of any size."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.vision.boxes import areas, distinct, select
from skysweep.vision.detectors import DetectorKind
from skysweep.vision.engine import Engine
from skysweep.vision.peaks import STRIDE_PX, Peaks
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.types import Detections

_SIDE_MULTIPLE_PX = 16


class _Centres:
    def __init__(self, path: Path, spec: DetectorSpec, engine: Engine) -> None:
        self._find_peaks, self._batch_pixels = engine.peak_finder(path), engine.batch_pixels

    def __call__(self, images: Sequence[Image]) -> list[Detections]:
        padded = list(map(_padded, images))
        found: dict[int, Detections] = {}
        for shape in {each.shape for each in padded}:
            alike = [index for index, each in enumerate(padded) if each.shape == shape]
            size = max(self._batch_pixels // (shape[0] * shape[1]), 1)
            for batch in (alike[at : at + size] for at in range(0, len(alike), size)):
                peaks = self._find_peaks(np.stack([padded[index] for index in batch]))
                found |= {
                    index: _boxes(each, images[index]) for index, each in zip(batch, peaks, strict=True)
                }
        return [found[index] for index in range(len(images))]


def _padded(image: Image) -> Image:
    below, beside = (-side % _SIDE_MULTIPLE_PX for side in image.shape[:2])
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE), np.uint8)


def _boxes(peaks: Peaks, image: Image) -> Detections:
    centres = (np.stack([peaks.columns, peaks.rows] * 2, 1) + 0.5) * STRIDE_PX
    boxes = (centres + peaks.edges * [-1, -1, 1, 1]).clip(0, image.shape[1::-1] * 2)
    found = Detections(boxes.astype(np.float32), peaks.logits, peaks.classes.astype(np.int32))
    return distinct(select(found, areas(found.boxes) >= 4))


KIND = DetectorKind("the shipped light detector", _Centres, recognises=lambda spec: not spec.tile_px)
