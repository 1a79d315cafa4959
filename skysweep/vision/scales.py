"""Analyses a picture at another scale, or at many where nothing tells how large a person is."""

import math
from collections.abc import Mapping
from itertools import pairwise, product

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.vision.boxes import distinct, joined, longer_sides, overlaps, select
from skysweep.vision.types import Analysis, Detections, Ensemble, Weather

_TILE_PX = 2048
_TILE_MARGIN_PX = 96
_SCALE_STEP = 1.6
# Each enlargement, and the most pixels that it may make. The larger is for thermal sensors.
_ENLARGEMENTS = ((_SCALE_STEP**2, 2.2e6), (_SCALE_STEP, 16e6))
_SMALLEST_LEVEL_PX = 96
# How far the detector is trusted on a box, by that box's longer side as the detector saw it.
_TRUST_SIZES_PX = (10, 45, 80, 120)
_TRUST = (0.02, 1.0, 1.0, 0.02)
_FULL_SEARCH_EVERY = 8
_FOLLOWED_SCORE = 0.35
_BEST_SIZE_PX = 36


def analyse_at(ensemble: Ensemble, image: Image, scale: float, previous: Weather | None = None) -> Analysis:
    """Analyse `image` resized by `scale`, in tiles if that is large, and give boxes in its own pixels."""
    height, width = image.shape[:2]
    parts, weathers = [], []
    for (top, bottom, own_y), (left, right, own_x) in product(_spans(height, scale), _spans(width, scale)):
        extent = np.array([right - left, bottom - top])
        size = np.maximum(np.round(extent * scale), 1).astype(int)
        analysis = ensemble.analyse(_resized(image[top:bottom, left:right], *size.tolist()), previous)
        found = analysis.detections
        boxes = (found.boxes * np.tile(extent / size, 2) + [left, top, left, top]).astype(np.float32)
        x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).T
        owned = (own_x[0] <= x) & (x <= own_x[1]) & (own_y[0] <= y) & (y <= own_y[1])
        parts.append(select(Detections(boxes, found.scores, found.classes), owned))
        weathers.append(analysis.weather)
    detections = distinct(joined(parts)) if len(parts) > 1 else parts[0]
    return Analysis(Weather(*np.mean(weathers, axis=0).tolist()), detections)


def _spans(length_px: int, scale: float) -> list[tuple[int, int, tuple[float, float]]]:
    """For each tile along one side: its start and end, and the range in which its boxes are kept."""
    scaled_px = length_px * scale
    count = 1 if scaled_px <= _TILE_PX else math.ceil(scaled_px / (_TILE_PX - 2 * _TILE_MARGIN_PX))
    margin = _TILE_MARGIN_PX / scale
    seam = margin / 8
    return [
        (max(0, round(start - margin)), min(length_px, round(end + margin)), (start - seam, end + seam))
        for start, end in pairwise(np.linspace(0, length_px, count + 1).tolist())
    ]


def _resized(image: Image, width: int, height: int) -> Image:
    # Halving, then interpolating, is several times faster than averaging over fractional areas.
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    if image.shape[:2] == (height, width):
        return np.ascontiguousarray(image)
    return np.asarray(cv2.resize(image, (width, height)), np.uint8)


def scales_for(image: Image) -> list[float]:
    """The scales that a search tries, largest first. They always include 1."""
    height, width = image.shape[:2]
    scales = [scale for scale, most_px in _ENLARGEMENTS if height * width * scale**2 <= most_px]
    scales.append(1.0)
    while max(height, width) * scales[-1] / _SCALE_STEP >= _SMALLEST_LEVEL_PX:
        scales.append(scales[-1] / _SCALE_STEP)
    return scales


def search_scales(ensemble: Ensemble, image: Image) -> Analysis:
    """Analyse `image` at every scale, and give one box a person in its own pixels."""
    return _analyse_scales(ensemble, image, scales_for(image), None)


def _analyse_scales(
    ensemble: Ensemble, image: Image, scales: list[float], previous: Weather | None
) -> Analysis:
    levels = {scale: analyse_at(ensemble, image, scale, previous) for scale in scales}
    # Weather is judged on the whole picture, with as much of its grain as one tile holds.
    whole = min(1.0, _TILE_PX / max(image.shape[:2]))
    judge = max((scale for scale in scales if scale <= whole), default=min(scales))
    fused = fuse_scales({scale: one.detections for scale, one in levels.items()})
    return Analysis(levels[judge].weather, fused)


def fuse_scales(levels: Mapping[float, Detections]) -> Detections:
    """Merges what was found at each scale into one box for each object.

    Its score is the mean over the scales that suit its size, counting those that saw nothing: a person
    shows at neighbouring scales, and most clutter at only one.
    """
    scales = np.array(list(levels), np.float32)
    found = joined(list(levels.values()))
    sizes = longer_sides(found.boxes)
    weights = np.interp(sizes[:, None] * scales, _TRUST_SIZES_PX, _TRUST).astype(np.float32)
    votes = np.zeros_like(weights)
    boxes = np.zeros_like(found.boxes)
    for column, level in enumerate(levels.values()):
        for start in range(0, len(sizes) if len(level.scores) else 0, 512):
            rows = slice(start, start + 512)
            agreeing = (overlaps(found.boxes[rows], level.boxes) > 0.4) * level.scores
            votes[rows, column] = agreeing.max(axis=1) * weights[rows, column]
            boxes[rows] += votes[rows, column, None] * level.boxes[agreeing.argmax(axis=1)]
    total = votes.sum(axis=1)
    fused = Detections(boxes / total[:, None], total / np.maximum(weights.sum(axis=1), 0.5), found.classes)
    return distinct(joined([fused]))


class StreamScales:
    """Searches a video with no telemetry: at every scale now and then, and otherwise at the useful ones."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._frames = 0
        self._shape: tuple[int, ...] = ()
        self._last: Analysis | None = None

    def update(self, image: Image) -> Analysis:
        """Analyse the next frame. No scale goes unseen for more than seven frames."""
        scales = scales_for(image)
        if image.shape != self._shape:
            self._shape, self._frames = image.shape, 0
        if self._last is not None and self._frames % _FULL_SEARCH_EVERY:
            found = self._last.detections
            smallest_px = longer_sides(found.boxes[found.scores >= _FOLLOWED_SCORE]).min(initial=np.inf)
            # The largest scales cost the most, so they run only for someone small enough to need them.
            largest = min(1.0, 1280 / max(image.shape[:2])) * 1.1
            scales = [s for s in scales if s <= largest or s * smallest_px <= _BEST_SIZE_PX] or scales[-1:]
        self._frames += 1
        previous = self._last.weather if self._last else None
        self._last = _analyse_scales(self._ensemble, image, scales, previous)
        return self._last
