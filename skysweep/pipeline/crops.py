"""The picture that a coordinator judges a sighting by."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from skysweep.video.files import encode_jpeg
from skysweep.vision.types import Image

_SIDE_PX = 192
_CONTEXT = 3.0
_FAINT_LEVELS, _STRETCHED_LEVELS = 130, 200
_MARK_BGR = (0, 220, 255)


def crop_picture(image: Image, box: Sequence[float]) -> bytes:
    """A square JPEG centred on the box, with corner marks to say which of a group is meant."""
    x0, y0, x1, y1 = box
    side_px = round(max(_CONTEXT * max(x1 - x0, y1 - y0), 48))
    crop = cv2.getRectSubPix(image, (side_px, side_px), ((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2))
    zoom = _SIDE_PX / side_px
    crop = cv2.resize(
        crop, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    darkest, brightest = np.percentile(crop[::4, ::4], [0.2, 99.8])
    if brightest - darkest < _FAINT_LEVELS:  # As in fog and darkness.
        gain = _STRETCHED_LEVELS / max(brightest - darkest, 35)
        crop = cv2.addWeighted(crop, gain, crop, 0, 128 - gain * (darkest + brightest) / 2)
    half_px = np.array([x1 - x0, y1 - y0]) * zoom / 2 + 8
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])[:, None]
    marks = _SIDE_PX / 2 + signs * (half_px - [[9, 0], [0, 0], [0, 9]])
    cv2.polylines(crop, list(marks.round().astype(np.int32)), False, _MARK_BGR, 2)
    return encode_jpeg(cast(Image, crop), quality=80)
