"""The pictures that a coordinator judges by: a sighting's crop, and a whole frame with its boxes."""

from collections.abc import Sequence
from typing import Literal, cast

import cv2
import numpy as np

from skysweep.core.errors import InputError, MissingError
from skysweep.core.types import Image
from skysweep.footage.video.files import decode_picture, encode_jpeg
from skysweep.search.incidents.run import Run
from skysweep.search.media.crops import crop_side_px
from skysweep.search.store.store import Store

View = Literal["enhanced", "raw"]
Boxes = Sequence[Sequence[float]]

_STRETCHED_LEVELS = 235
_MAX_GAIN = 6.0
_USUAL_BRIGHTNESS = 0.33
_MARK_BGR, _WEAK_BGR, _SHADOW_BGR = (0, 220, 255), (255, 255, 255), (0, 0, 0)
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])[:, None]


def run_view(store: Store, run: Run, view: View = "enhanced", side_px: int = 288) -> bytes:
    """A run's stored crop, enlarged, with corner marks to say which of a group is meant."""
    try:
        crop, box = decode_picture(store.media.picture(run) or b"", "picture"), run.best.box
    except InputError:
        raise MissingError("that sighting has no picture") from None
    if view == "enhanced":
        crop = _stretch(crop)
    smoothing = cv2.INTER_AREA if side_px < len(crop) else cv2.INTER_CUBIC
    crop = cast(Image, cv2.resize(crop, (side_px, side_px), interpolation=smoothing))
    x0, y0, x1, y1 = box
    arm_px = side_px / 22
    half_px = np.array([x1 - x0, y1 - y0]) * side_px / crop_side_px(box) / 2 + arm_px
    marks = side_px / 2 + _CORNERS * (half_px - [[arm_px, 0], [0, 0], [0, arm_px]])
    _draw(crop, marks, _MARK_BGR, 2)
    return encode_jpeg(crop, quality=80)


def frame_view(image: Image, view: View, max_side_px: int, boxes: Boxes, weak: Boxes = ()) -> bytes:
    """A frame with a bold yellow box round each sighting, and a thin white one round each weak one."""
    scale = min(max_side_px / max(image.shape), 1.0)
    image = cast(Image, cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    if view == "enhanced":
        image = _stretch(image)
    bold_px = max(round(max(image.shape) / 640), 2)
    for some, colour, width_px in (weak, _WEAK_BGR, 1), (boxes, _MARK_BGR, bold_px):
        edges = np.reshape(some, (-1, 4)) * scale + np.array([-3, -3, 3, 3]) * bold_px
        _draw(image, edges[:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]], colour, width_px)
    return encode_jpeg(image)


def _stretch(image: Image) -> Image:
    """Stretch the contrast by one curve for all channels, which adds no colour that was not recorded."""
    step = max(len(image) // 100, 1)
    darkest, usual, brightest = np.percentile(image[::step, ::step], [0.1, 50, 99.9])
    gain = min(max(_STRETCHED_LEVELS / max(brightest - darkest, 1), 1), _MAX_GAIN)
    curve = np.clip(0.5 + gain * (np.arange(256) - (darkest + brightest) / 2) / 255, 0, 1)
    # One bright spot would otherwise leave someone in deep shade as dark as before.
    gamma = np.clip(np.log(_USUAL_BRIGHTNESS) / np.log(np.clip(curve[int(usual)], 0.01, 0.99)), 0.55, 1)
    return cast(Image, cv2.LUT(image, np.round(255 * curve**gamma).astype(np.uint8)))


def _draw(image: Image, lines: np.ndarray, colour_bgr: tuple[int, int, int], width_px: int) -> None:
    """The lines are edged with black, so that they show on snow as well as at night."""
    for colour, thickness_px in (_SHADOW_BGR, width_px + 1), (colour_bgr, width_px):
        cv2.polylines(image, list(lines.round().astype(np.int32)), False, colour, thickness_px)
