"""Lays out the report's map: coverage, search areas and pins, in web-mercator with north up."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.geometry import shape

from skysweep.geo.coordinates import formats
from skysweep.geo.earth import Position, metres_per_degree, wrap_deg
from skysweep.search.exports.entries import Entry

_WIDTH = 1000
_MARGIN = 1.16
_MIN_SPAN_M = 60
_MAX_LABELS = 60


class Chart:
    """A frame round some points, given as longitude and latitude."""

    width = _WIDTH

    def __init__(self, points: Sequence[Sequence[float]]) -> None:
        self._longitude = points[0][0]
        self._degree_m = metres_per_degree(float(np.median([point[1] for point in points])))[0]
        flat = self._flatten(points)
        low, high = flat.min(0), flat.max(0)
        across, down = np.maximum((high - low) * _MARGIN, _MIN_SPAN_M / self._degree_m)
        self.height = round(_WIDTH * min(max(down / across, 0.45), 0.7))
        self._scale = min(_WIDTH / across, self.height / down)
        self._centre = (low + high) / 2

    def place(self, points: ArrayLike) -> Any:
        """Convert longitudes and latitudes to x and y in the picture."""
        placed = (self._flatten(points) - self._centre) * self._scale + [_WIDTH / 2, self.height / 2]
        return placed.round(1).tolist()

    def length(self, length_m: float) -> float:
        return round(float(length_m / self._degree_m * self._scale), 1)

    def outline(self, geometry: dict[str, Any]) -> str:
        """A polygon as an SVG path."""
        rings = shapely.get_rings(shapely.get_parts(shape(geometry)))
        paths = (" ".join(f"{x},{y}" for x, y in self.place(ring.coords)) for ring in rings)
        return "".join(f"M{path}Z" for path in paths)

    def label_place(self, geometry: dict[str, Any]) -> Any:
        """A polygon's top left corner."""
        return min(self.place(shapely.get_coordinates(shape(geometry))), key=sum)

    def pins(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, float, float, bool]]:
        """Place each pin. An alert goes without its label if that would hide another."""
        labels: list[tuple[float, float]] = []
        for entry in entries:
            if entry.incident.position:
                ((x, y),) = self.place([entry.incident.position.to_coordinates()])
                is_labelled = entry.group != "alert" or (
                    len(labels) < _MAX_LABELS
                    and not any(abs(x - left) < 36 and abs(y - top) < 14 for left, top in labels)
                )
                labels += [(x, y)] * is_labelled
                yield entry, x, y, is_labelled

    @property
    def centre_text(self) -> str:
        """With no base map, this is what ties the picture to the ground."""
        east, south = self._centre.tolist()
        latitude = -math.degrees(math.atan(math.sinh(math.radians(south))))
        return formats(Position(latitude, wrap_deg(self._longitude + east)))["decimal"]

    @property
    def scale_bar_m(self) -> int:
        """A round length, up to a quarter of the width."""
        most_m = _WIDTH / 4 / self._scale * self._degree_m
        decade = 10 ** math.floor(math.log10(most_m))
        return int(max(factor * decade for factor in (1, 2, 5) if factor * decade <= most_m))

    def _flatten(self, points: ArrayLike) -> NDArray[np.float64]:
        """Project to web-mercator in degrees of longitude, going the short way round the 180th meridian."""
        longitudes, latitudes = np.asarray(points, np.float64).reshape(-1, 2).T
        south = -np.degrees(np.arcsinh(np.tan(np.radians(latitudes))))
        return np.column_stack([(longitudes - self._longitude + 180) % 360 - 180, south])
