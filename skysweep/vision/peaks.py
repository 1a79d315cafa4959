"""The local maxima of the detector's maps, which are its candidate boxes."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.vision.types import Floats

STRIDE_PX = 4
"""The network's maps have one cell for each square of this side."""
WEAKEST_LOGIT = -1.5
MOST_PEAKS = 1000


class Peaks(NamedTuple):
    """One picture's peaks, strongest first."""

    logits: Floats
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    classes: NDArray[np.intp]
    edges: Floats
    """Rows of the pixels from a cell's middle to its box's left, top, right and bottom."""


def find_peaks(logits: Floats, edges: Floats) -> Peaks:
    """Finds the peaks in one picture's maps, each of which is channels × rows × columns."""
    best = logits.max(axis=0)
    rows, columns = np.nonzero((best > WEAKEST_LOGIT) & (best == cv2.dilate(best, np.ones((3, 3), np.uint8))))
    strongest = np.argsort(-best[rows, columns], kind="stable")[:MOST_PEAKS]
    rows, columns = rows[strongest], columns[strongest]
    classes = logits[:, rows, columns].argmax(axis=0)
    return Peaks(best[rows, columns], rows, columns, classes, edges[:, rows, columns].T)
