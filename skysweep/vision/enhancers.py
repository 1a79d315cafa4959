"""Enhancers: each takes a picture and gives a clearer one of the same size."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.vision.engine import Engine
from skysweep.vision.weights import model_file

Enhancer = Callable[[Image], Image]

LEARNED = ("dark", "fog", "snow", "unified")
"""Zero-DCE, FFA-Net, the Deep Detail Network, and the three distilled into one."""

SIZE_MULTIPLE_PX = 8
"""The networks take pictures whose sides are a multiple of this."""

_EDGE_KERNEL = np.array([[-1, -1, -1], [-1, 10, -1], [-1, -1, -1]], np.float32) / 2
_THUMBNAIL_PX = 128
# People are rarer than any percentile, so they need room beyond the stretched range.
_HEADROOM_LEVELS = 20
_MAX_GAIN = 12.0


def stretch(image: Image) -> Image:
    """Spread the picture's levels over the whole range; never lowers its contrast.

    Each channel has its own black point, which removes the colour of fog, and all share one gain.
    """
    step = max(1, max(image.shape[:2]) // _THUMBNAIL_PX)
    low, high = np.percentile(image[::step, ::step].reshape(-1, 3), (0.5, 99.5), axis=0)
    gain = min((255 - 2 * _HEADROOM_LEVELS) / max((high - low).max(), 1), _MAX_GAIN)
    if gain <= 1:
        return image
    table = (np.arange(256)[:, None] - low) * gain + _HEADROOM_LEVELS
    return np.asarray(cv2.LUT(image, np.clip(table, 0, 255).round().astype(np.uint8)[None]), np.uint8)


def edge(image: Image) -> Image:
    """ExtremeDetector's edge filter, which is Pillow's EDGE_ENHANCE."""
    return np.asarray(cv2.filter2D(image, -1, _EDGE_KERNEL), np.uint8)


def weights_name(name: str) -> str:
    """The file that holds the learned enhancer `name`."""
    return f"enhancer_{name}.onnx"


def load_enhancer(name: str, model_dir: Path | None = None, engine: Engine | None = None) -> Enhancer:
    """The enhancer called `name`: "stretch", "edge" or one of `LEARNED`. One thread at a time may call it."""
    plain = {"stretch": stretch, "edge": edge}
    if name in plain:
        return plain[name]
    if name not in LEARNED:
        raise InputError(f"unknown enhancer {name!r}: choose from {', '.join((*plain, *LEARNED))}")
    # Imported here so that training, which uses the rest of this module, runs without OpenVINO.
    from skysweep.vision.runtime import EVERY_CORE

    network = (engine or EVERY_CORE).network(model_file(weights_name(name), model_dir))

    def enhance(image: Image) -> Image:
        height, width = image.shape[:2]
        below, right = -height % SIZE_MULTIPLE_PX, -width % SIZE_MULTIPLE_PX
        (enhanced,) = network(cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT)[None])
        return np.ascontiguousarray(enhanced[0, :height, :width])

    return enhance
