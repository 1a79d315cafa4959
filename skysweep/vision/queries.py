"""The second input that a detector of the DETR family may be given beside the picture."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from skysweep.core.types import Image
from skysweep.vision.enhancers import stretch
from skysweep.vision.haze import fog_density

Stream = Literal["none", "enhanced", "fog_density"]

_STREAMS: dict[Stream, Callable[[Image], Image]] = {"enhanced": stretch, "fog_density": fog_density}


def with_stream(image: Image, stream: Stream) -> Image:
    """The picture's three channels, then those of its second stream if it has one."""
    return image if stream == "none" else np.dstack([image, _STREAMS[stream](image)])
