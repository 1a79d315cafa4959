"""The second input that a detector of the DETR family may be given beside the picture."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.vision.enhancers import stretch

Stream = Literal["none", "enhanced", "fog_density"]

_PATCH_PX = 15


def fog_density(image: Image) -> Image:
    """1 − transmission by the dark channel prior, as a grey picture from 0 to 255.

    Clear ground has some pixel that is nearly black in some channel, so what lifts the darkest one is fog.
    This stands in for the depth image that a drone lacks.
    """
    window = np.ones((_PATCH_PX, _PATCH_PX), np.uint8)
    darkest = cv2.erode(cv2.min(cv2.min(image[..., 0], image[..., 1]), image[..., 2]), window)
    airlight = max(float(cv2.blur(image, window.shape).max()), 1.0)
    density = cv2.convertScaleAbs(cv2.blur(darkest, window.shape), alpha=255 / airlight)
    return np.asarray(cv2.cvtColor(density, cv2.COLOR_GRAY2BGR), np.uint8)


_STREAMS: dict[Stream, Callable[[Image], Image]] = {"enhanced": stretch, "fog_density": fog_density}


def with_stream(image: Image, stream: Stream) -> Image:
    """The picture's three channels, then those of its second stream if it has one."""
    return image if stream == "none" else np.dstack([image, _STREAMS[stream](image)])
