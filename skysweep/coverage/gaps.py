"""What is left to search of an area. The work is done in cells, in which the map draws edges straight."""

from functools import partial
from typing import Any

import numpy as np
import shapely
from pyproj import Geod
from shapely import MultiPolygon
from shapely.geometry import shape as to_shape
from shapely.geometry.base import BaseGeometry

from skysweep.coverage.grid import TILE_CELLS, cells_to_degrees, degrees_to_cells
from skysweep.coverage.outlines import polygons_of, tidy
from skysweep.coverage.raster import Memo, Tile, read_tile
from skysweep.coverage.summary import census

MAX_GAP_VERTICES = 10_000
"""What a track on a GPS receiver holds."""

_EARTH = Geod(ellps="WGS84")
_OVERLAPS = Memo(50_000)


def area_ha(shape: BaseGeometry) -> float:
    """For a shape in degrees that is wound as GeoJSON asks."""
    return float(_EARTH.geometry_area_perimeter(shape)[0]) / 1e4


def covered_share(redis: Any, tiles: list[Tile], shape: MultiPolygon) -> float:
    area, key = _in_cells(shape), hash(shape.wkb)

    def searched_cells(tile: Tile) -> float:
        if area.covers(_boxes([tile])[0]):
            return census(redis, tile).searched_cells
        return (_searched(redis, tile) & area).area

    searched = sum(
        _OVERLAPS.get((key, tile.x, tile.y), [tile], partial(searched_cells, tile))
        for tile in _touching(tiles, area)
    )
    return min(searched / area.area, 1.0)


def find_gaps(redis: Any, tiles: list[Tile], shape: MultiPolygon) -> list[shapely.Polygon]:
    """Largest first. Where their outlines have too many points they are smoothed, and only ever outwards."""
    area = _in_cells(shape)
    exact = gaps = area - shapely.union_all([_searched(redis, tile) for tile in _touching(tiles, area)])
    slack_cells = 1.0
    while shapely.get_num_coordinates(gaps) > MAX_GAP_VERTICES + shapely.get_num_coordinates(area):
        gaps = exact.simplify(slack_cells).buffer(slack_cells, join_style="mitre", mitre_limit=2) & area
        slack_cells *= 2
    in_degrees = (shapely.make_valid(shapely.transform(each, cells_to_degrees)) for each in polygons_of(gaps))
    return sorted(tidy(in_degrees).geoms, key=lambda gap: -gap.area)


def _in_cells(shape: MultiPolygon) -> BaseGeometry:
    area = shapely.make_valid(shapely.transform(shape, degrees_to_cells), method="structure")
    shapely.prepare(area)
    return area


def _boxes(tiles: list[Tile]) -> Any:
    corners = np.array([tile[:2] for tile in tiles]).reshape(-1, 2).T * TILE_CELLS
    return shapely.box(*corners, *(corners + TILE_CELLS))


def _touching(tiles: list[Tile], area: BaseGeometry) -> list[Tile]:
    return [tiles[index] for index in np.flatnonzero(shapely.intersects(area, _boxes(tiles)))]


def _searched(redis: Any, tile: Tile) -> MultiPolygon:
    from rasterio import Affine, features  # GDAL takes a moment to load.

    searched = read_tile(redis, tile.x, tile.y).searched
    corner = Affine.translation(tile.x * TILE_CELLS, tile.y * TILE_CELLS)
    outlines = features.shapes(searched.view(np.uint8), searched, transform=corner)
    return MultiPolygon([to_shape(outline) for outline, _ in outlines])
