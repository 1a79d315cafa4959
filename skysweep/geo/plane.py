"""Nearby positions as complex numbers, east + north·j in metres, which Python and NumPy both add quickly."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from skysweep.geo.earth import Position, metres_per_degree, wrap_deg

Vectors = NDArray[np.complex128]


class Plane:
    """The ground round `origin`."""

    def __init__(self, origin: Position) -> None:
        self._latitude, self._longitude = origin
        self._east_m, self._north_m = metres_per_degree(origin.latitude)

    def point(self, position: Position) -> complex:
        latitude, longitude = position
        east_m = wrap_deg(longitude - self._longitude) * self._east_m
        return complex(east_m, (latitude - self._latitude) * self._north_m)

    def points(self, positions: Iterable[Position]) -> Vectors:
        return np.array(list(map(self.point, positions)), complex)

    def position(self, point_m: complex) -> Position:
        longitude = wrap_deg(self._longitude + point_m.real / self._east_m)
        return Position(self._latitude + point_m.imag / self._north_m, longitude)
