"""The ground that one look has searched."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Sweep(NamedTuple):
    """A window of cells, from its north-west corner."""

    column: int
    row: int
    qualities: NDArray[np.uint8]
    """For each cell, the chance that this look would have shown a person there, in 255ths."""
