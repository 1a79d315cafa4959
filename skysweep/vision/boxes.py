"""Arithmetic on rows of x0, y0, x1, y1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skysweep.vision.types import Detections, Floats


def longer_sides(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).max(axis=1), np.float32)


def areas(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1), np.float32)


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each of `first` (rows) shares with each of `second` (columns)."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.asarray(sides.clip(0).prod(axis=2), np.float32)


def overlaps(first: Floats, second: Floats) -> Floats:
    """Intersection over union, laid out as `intersections`."""
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-6), np.float32)


def select(detections: Detections, which: NDArray[np.intp] | NDArray[np.bool_]) -> Detections:
    """The detections at some indices, or under a mask."""
    return Detections(detections.boxes[which], detections.scores[which], detections.classes[which])


def joined(parts: Sequence[Detections]) -> Detections:
    """All the detections of one or more `parts`, strongest first."""
    whole = Detections(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.classes for part in parts]),
    )
    return select(whole, np.argsort(-whole.scores, kind="stable"))


def leaders(boxes: Floats) -> NDArray[np.intp]:
    """For boxes in falling order of score, the index of the strongest box on the same object.

    Two boxes are on one object if they overlap well, or if one lies almost wholly in the other and is not
    far smaller. People side by side do neither.
    """
    area = areas(boxes)
    leader = np.full(len(boxes), -1, np.intp)
    for index, box in enumerate(boxes):
        if leader[index] < 0:
            shared = intersections(box[None], boxes)[0]
            union = area[index] + area - shared
            nested = (shared > 0.8 * np.minimum(area[index], area)) & (shared > 0.12 * union)
            leader[(leader < 0) & ((shared > 0.45 * union) | nested)] = index
            leader[index] = index
    return leader


def distinct(detections: Detections) -> Detections:
    """The strongest box on each object, whatever its class."""
    return select(detections, np.unique(leaders(detections.boxes)))
