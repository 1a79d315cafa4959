"""Makes sound shapes from rings as people draw them. Shapes are in degrees, cut at the 180th meridian."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from skysweep.core.errors import InputError
from skysweep.geo.camera import Points
from skysweep.geo.earth import MAX_LATITUDE_DEG, metres_per_degree

MAX_VERTICES = 20_000
MAX_SIDE_KM = 200
MAX_AREAS = 500

_MAX_CROSSINGS = 2000
_MAX_NEAR_PAIRS = 500_000
_PAIR_OF_RINGS = 25
"""What one ring within another costs, in pairs of edges."""
_CLOSING_SHARE = 0.05
_GRID_DEG = 1e-7

Ring = list[Any]
"""Points as a file gave them: longitude, latitude and perhaps more, as numbers or text."""


class Drawing(NamedTuple):
    name: str
    polygons: list[list[Ring]]
    """Each is an outer ring and then its holes."""
    lines: list[Ring]


def is_closed(line: Ring) -> bool:
    """Whether it ends about where it began, as a walk round a boundary does."""
    points = _points(line)
    length = np.hypot(*np.diff(points, axis=0).T).sum()
    return len(points) > 3 and math.dist(points[0], points[-1]) <= _CLOSING_SHARE * length


def polygons_of(shape: BaseGeometry) -> list[Polygon]:
    """List a shape's polygons, leaving out the lines and points that an overlay may leave."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, Polygon) and not part.is_empty]


def tidy(shapes: Iterable[BaseGeometry]) -> MultiPolygon:
    """Their union, to a centimetre, and wound as GeoJSON asks."""
    union = shapely.union_all([part for each in shapes for part in polygons_of(each)], grid_size=_GRID_DEG)
    return MultiPolygon([shapely.orient_polygons(part) for part in polygons_of(union)])


class Outliner:
    """Turns the drawings of one file into shapes, and holds the whole file to the limits."""

    def __init__(self) -> None:
        self._areas = self._vertices = self._crossings = self._near_pairs = 0

    def outline(self, drawing: Drawing) -> MultiPolygon:
        """The shape is empty if the drawing encloses nothing."""
        groups = [[line] for line in drawing.lines if is_closed(line)]
        closed_lines = len(groups)
        groups += [rings for rings in drawing.polygons if rings and rings[0]]
        if not groups:
            return MultiPolygon()
        near = float(_points(groups[0][0])[0, 0])
        polygons = [[self._ring(ring, near) for ring in rings] for rings in groups]
        self._check([ring for rings in polygons for ring in rings])
        filled = [_fill(outer) - shapely.union_all(list(map(_fill, holes))) for outer, *holes in polygons]
        whole = shapely.union_all([*_with_holes(filled[:closed_lines]), *filled[closed_lines:]])
        world = shapely.box(-180, -90, 180, 90)
        return tidy(translate(whole, turn_deg) & world for turn_deg in (-360, 0, 360))

    def _ring(self, ring: Ring, near_longitude: float) -> Points:
        points = _points(ring)
        self._vertices += len(points)
        if self._vertices > MAX_VERTICES:
            raise InputError(f"the areas have over {MAX_VERTICES:,} points: simplify them, or send fewer")
        points[:, 0] += 360 * np.round((near_longitude - points[:1, 0]) / 360)
        return np.vstack([points, points[:1]])

    def _check(self, rings: list[Points]) -> None:
        self._areas += 1
        if self._areas > MAX_AREAS:
            raise InputError(f"there are over {MAX_AREAS} areas in it")
        rings = [ring for ring in rings if len(ring)]
        points = np.vstack(rings)
        side_km = (np.ptp(points, axis=0) * metres_per_degree(points[:, 1].mean())).max() / 1000
        if side_km > MAX_SIDE_KM:
            raise InputError(f"an area is {side_km:,.0f} km across, and the limit is {MAX_SIDE_KM} km")
        # Untangling takes time by the square of the points, so a scribble is refused before that.
        edges: Any = shapely.linestrings(np.vstack([np.stack([ring[:-1], ring[1:]], 1) for ring in rings]))
        tree, boxes = shapely.STRtree(edges), [shapely.box(*ring.min(0), *ring.max(0)) for ring in rings]
        self._near_pairs += _PAIR_OF_RINGS * shapely.STRtree(boxes).query(boxes).shape[1]
        for start in range(0, len(edges), 8):
            some = edges[start : start + 8]
            first, second = tree.query(some)
            apart = second > first + start + 1
            self._near_pairs += int(apart.sum())
            self._crossings += int(shapely.crosses(some[first[apart]], edges[second[apart]]).sum())
            if self._crossings > _MAX_CROSSINGS or self._near_pairs > _MAX_NEAR_PAIRS:
                raise InputError("an outline is too tangled to be the edge of an area")


def _points(ring: Ring) -> Points:
    """Rows of longitude and latitude, with no jump at the 180th meridian."""
    try:
        points = np.array([(float(x), float(y)) for x, y, *_ in ring], np.float64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("a point is not a longitude and a latitude, as two numbers") from error
    if (wrong := ~(np.abs(points) <= (360, MAX_LATITUDE_DEG)).all(1)).any():
        longitude, latitude = points[wrong][0]
        raise InputError(
            f"{longitude:.10g}, {latitude:.10g} is not a longitude and then a latitude "
            f"within ±{MAX_LATITUDE_DEG:.0f}°: save the file in WGS 84"
        )
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    return points.round(7)


def _with_holes(filled: list[BaseGeometry]) -> Iterator[BaseGeometry]:
    """A closed line within another is its hole: GPX has no other way to say so."""
    shapes = np.array(filled, object)
    outer, inner = shapely.STRtree(shapes).query(shapes, "contains")
    is_smaller = shapely.area(shapes)[inner] < shapely.area(shapes)[outer]
    outer, inner = outer[is_smaller], inner[is_smaller]
    depths = np.bincount(inner, minlength=len(shapes))
    for index in np.flatnonzero(depths % 2 == 0):
        yield shapes[index] - shapely.union_all(shapes[inner[outer == index]])


def _fill(ring: Points) -> BaseGeometry:
    """Fill all the ground that a ring goes round, however it crosses itself."""
    if len(ring) < 4:
        return Polygon()
    noded = shapely.union_all([shapely.LineString(ring)], grid_size=_GRID_DEG)
    return shapely.union_all(shapely.get_parts(shapely.polygonize([noded]))) | Polygon()
