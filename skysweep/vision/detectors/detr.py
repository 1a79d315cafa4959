"""Detectors of the DETR family, which answer a fixed number of queries about one square tile."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.vision.boxes import areas, distinct, joined, select
from skysweep.vision.detectors import DetectorKind, FindCandidates
from skysweep.vision.engine import Engine, Net
from skysweep.vision.queries import Stream, with_stream
from skysweep.vision.spec import WEAKEST_SCORE, DetectorSpec
from skysweep.vision.types import Detections, Floats

_OVERLAP_SHARE = 0.25
_SEAM_PX = 4
"""Both tiles report a box this near their border, as they may disagree on which side of it the box is."""


class TiledQueries:
    """Cuts pictures into tiles of the size that the network trained on, which its queries assume."""

    def __init__(
        self, network: Net, tile_px: int, stream: Stream, weakest_logit: float, batch_pixels: int
    ) -> None:
        self._weakest_logit = weakest_logit
        self._network, self._tile_px, self._stream = network, tile_px, stream
        self._batch = max(batch_pixels // tile_px**2, 1)

    def __call__(self, images: Sequence[Image]) -> list[Detections]:
        """Each picture's boxes, with logits as their scores."""
        tiles = [
            (index, across, down)
            for index, image in enumerate(images)
            for down, across in product(*(tile_spans(side, self._tile_px) for side in image.shape[:2]))
        ]
        parts: list[list[Detections]] = [[] for _ in images]
        for batch in (tiles[at : at + self._batch] for at in range(0, len(tiles), self._batch)):
            pixels = np.stack([self._tile(images[index], x[0], y[0]) for index, x, y in batch])
            for (index, x, y), logits, boxes in zip(batch, *self._network(pixels), strict=True):
                strong = logits.max(1) > self._weakest_logit
                parts[index].append(_owned(logits[strong], boxes[strong], x, y, images[index]))
        return [distinct(joined(each)) for each in parts]

    def _tile(self, image: Image, left: int, top: int) -> Image:
        part = image[top : top + self._tile_px, left : left + self._tile_px]
        below, beside = (self._tile_px - side for side in part.shape[:2])
        # Pad with a flat colour, since a mirror image would copy people and streaks look like them.
        tile = cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=cv2.mean(part))
        return with_stream(np.asarray(tile, np.uint8), self._stream)


def tile_spans(length_px: int, tile_px: int) -> list[tuple[int, float, float]]:
    """For each tile along one side: where it starts, and the range in which its boxes are kept."""
    spare_px = max(length_px - tile_px, 0)
    starts = np.linspace(0, spare_px, math.ceil(spare_px / (tile_px * (1 - _OVERLAP_SHARE))) + 1).astype(int)
    borders = [0, *((starts[:-1] + starts[1:] + tile_px) / 2).tolist(), length_px]
    return list(zip(starts.tolist(), borders[:-1], borders[1:], strict=True))


def _owned(
    logits: Floats, boxes: Floats, x: tuple[int, float, float], y: tuple[int, float, float], image: Image
) -> Detections:
    corner, low, high = np.array([x, y], np.float32).T
    boxes = (boxes + np.tile(corner, 2)).clip(0, np.array(image.shape[1::-1] * 2, np.float32))
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    found = Detections(boxes, logits.max(1), logits.argmax(1).astype(np.int32))
    inside = ((middles >= low - _SEAM_PX) & (middles <= high + _SEAM_PX)).all(1)
    return select(found, inside & (areas(boxes) >= 4))


def _load(path: Path, spec: DetectorSpec, engine: Engine) -> FindCandidates:
    if not spec.tile_px:
        raise InputError(f"{path}: a detector of the DETR family needs tile_px in its detector.json")
    slope, offset = spec.calibration
    weakest_logit = (math.log(WEAKEST_SCORE) - offset) / slope
    return TiledQueries(engine.network(path), spec.tile_px, spec.stream, weakest_logit, engine.batch_pixels)


KIND = DetectorKind("one of the DETR family", _load, recognises=lambda spec: bool(spec.tile_px))
