"""How the ground moved in the picture between two frames."""

import cv2
import numpy as np

from skysweep.geo.camera import Points
from skysweep.vision.types import Image

_WIDTH_PX = 640
_MIN_INLIERS = 10


class MotionEstimator:
    """Matches corners between each frame and the one before."""

    def __init__(self) -> None:
        self._corners = cv2.ORB.create(nfeatures=600, nlevels=3, edgeThreshold=16, fastThreshold=8)
        self._previous: tuple[Points, cv2.typing.MatLike] | None = None

    def reset(self) -> None:
        """Forget the frame before."""
        self._previous = None

    def update(self, image: Image) -> Points | None:
        """The 2×3 matrix from the last frame's pixels to this one's; None where too little matches."""
        scale = min(_WIDTH_PX / image.shape[1], 1.0)
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        grey = cv2.equalizeHist(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        corners, descriptors = self._corners.detectAndCompute(grey, None)
        previous, self._previous = self._previous, None
        if len(corners) < _MIN_INLIERS:
            return None
        points = np.array([corner.pt for corner in corners]) / scale
        self._previous = points, descriptors
        if previous is None:
            return None
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(previous[1], descriptors)
        if len(matches) < _MIN_INLIERS:
            return None
        before, after = previous[0][[m.queryIdx for m in matches]], points[[m.trainIdx for m in matches]]
        matrix, inliers = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=4 / scale)
        return np.asarray(matrix, np.float64) if inliers.sum() >= _MIN_INLIERS else None
