"""The cells that coverage is kept in: the pixels of web-mercator tiles at one zoom.

Columns count east from the 180th meridian, and may run past either end of the world; rows count south.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from skysweep.geo.camera import Points
from skysweep.geo.earth import metres_per_degree

ZOOM = 15
"""A cell is 4.8 m wide at the equator, and 2.4 m at 60°."""

TILE_CELLS = 256
WORLD_TILES = 1 << ZOOM
WORLD_CELLS = TILE_CELLS * WORLD_TILES

Bounds = tuple[float, float, float, float]
"""West, south, east and north. Across the 180th meridian, east is over 180."""


def degrees_to_cells(coordinates: ArrayLike) -> Points:
    """Convert longitude and latitude, on the last axis, to column and row."""
    turns = np.array(coordinates, np.float64) / 360
    turns[..., 1] = -np.arcsinh(np.tan(turns[..., 1] * math.tau)) / math.tau
    return (turns + 0.5) * WORLD_CELLS


def cells_to_degrees(cells: ArrayLike) -> Points:
    turns = np.asarray(cells, np.float64) / WORLD_CELLS - 0.5
    turns[..., 1] = -np.arctan(np.sinh(turns[..., 1] * math.tau)) / math.tau
    return turns * 360


def cell_size_m(latitude: float) -> tuple[float, float]:
    """A cell's width and height."""
    per_east, per_north = metres_per_degree(latitude)
    return per_east * 360 / WORLD_CELLS, per_north * math.cos(math.radians(latitude)) * 360 / WORLD_CELLS


def cell_ha(row: float) -> float:
    return math.prod(cell_size_m(float(cells_to_degrees([0, row])[1]))) / 1e4
