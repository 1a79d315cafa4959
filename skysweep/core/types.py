"""Types that the layers share. Triton imports this, so it needs nothing but NumPy."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Height × width × 3, in OpenCV's blue, green, red order."""

Enhancement = Literal["none", "stretch", "routed", "unified"]

Precision = Literal["auto", "full"]
"""`auto` computes in 16 bits where the processor is faster so."""
