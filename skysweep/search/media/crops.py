"""The picture that is stored for a sighting. media/views.py makes what a coordinator sees from it."""

from collections.abc import Sequence
from typing import cast

import cv2

from skysweep.core.types import Image
from skysweep.footage.video.files import encode_jpeg
from skysweep.vision.types import PICTURE_CONTEXT

_MAX_SIDE_PX = 192
_MIN_SIDE_PX = 48
_QUALITY = 93
"""The quality is high because in fog or darkness a person is a few grey levels, which are later stretched."""


def crop_side_px(box: Sequence[float]) -> int:
    """The side of the square of the frame that a box's picture shows."""
    x0, y0, x1, y1 = box
    return round(max(PICTURE_CONTEXT * max(x1 - x0, y1 - y0), _MIN_SIDE_PX))


def crop_picture(image: Image, box: Sequence[float]) -> bytes:
    """A square JPEG centred on the box: the camera's own pixels, shrunk only if there are many."""
    x0, y0, x1, y1 = box
    side_px = crop_side_px(box)
    # The corner is put on a whole pixel, so that interpolation blurs nothing.
    left, top = round((x0 + x1 - side_px) / 2), round((y0 + y1 - side_px) / 2)
    crop = cv2.getRectSubPix(image, (side_px, side_px), (left + (side_px - 1) / 2, top + (side_px - 1) / 2))
    if side_px > _MAX_SIDE_PX:
        crop = cv2.resize(crop, (_MAX_SIDE_PX, _MAX_SIDE_PX), interpolation=cv2.INTER_AREA)
    return encode_jpeg(cast(Image, crop), _QUALITY)
