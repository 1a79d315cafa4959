"""How the ground moved in the picture between two frames."""

from typing import NamedTuple

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.geo.camera import Points

_SIDE_PX = 480
_MIN_MATCHES = 14
_KEPT_MATCHES = 40


class Motion(NamedTuple):
    """The same spots in two frames, as rows of x, y."""

    before: Points
    after: Points

    @property
    def matrix(self) -> Points:
        """The 2×3 matrix that best takes the earlier frame's pixels to the later one's."""
        solution = np.linalg.lstsq(np.insert(self.before, 2, 1, 1), self.after, rcond=None)[0]
        return np.asarray(solution.T, np.float64)


class MotionEstimator:
    """Matches corners between each frame and the one before."""

    def __init__(self) -> None:
        self._corners = cv2.ORB.create(nfeatures=350, nlevels=1, edgeThreshold=16, fastThreshold=20)
        self._previous: tuple[Points, cv2.typing.MatLike] | None = None

    def update(self, image: Image) -> Motion | None:
        """The motion since the last frame; None where too little matches."""
        scale = min(_SIDE_PX / max(image.shape[:2]), 1.0)
        # Sampling at twice the size and halving costs a third of averaging every pixel.
        sampled = cv2.resize(image, None, fx=2 * scale, fy=2 * scale, interpolation=cv2.INTER_LINEAR)
        grey = cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY)
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        corners, descriptors = self._corners.detectAndCompute(cv2.equalizeHist(grey), None)
        previous, self._previous = self._previous, None
        if len(corners) < _MIN_MATCHES:
            return None
        points = np.array([corner.pt for corner in corners])
        self._previous = points, descriptors
        if previous is None:
            return None
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(previous[1], descriptors)
        before, after = previous[0][[m.queryIdx for m in matches]], points[[m.trainIdx for m in matches]]
        # A controller's screen graphics stay still, and must not pass for ground that does.
        moved = np.linalg.norm(after - before, axis=1) > 1.5
        found = _consistent(before[moved], after[moved]) or _consistent(before, after)
        return Motion((found.before + 0.5) / scale, (found.after + 0.5) / scale) if found else None


def _consistent(before: Points, after: Points) -> Motion | None:
    if len(before) < _MIN_MATCHES:
        return None
    matrix, inliers = cv2.findHomography(before, after, cv2.USAC_FAST, 3.0, maxIters=1000)
    if matrix is None or inliers.sum() < _MIN_MATCHES:
        return None
    rows = np.flatnonzero(inliers)
    rows = rows[:: -(-len(rows) // _KEPT_MATCHES)]
    motion = Motion(before[rows], after[rows])
    # Repeating ground can match upside down or mirrored, but no camera turns that far between frames.
    turn = motion.matrix[:, :2]
    return motion if np.trace(turn) > 0 and 0.1 < np.linalg.det(turn) < 10 else None
