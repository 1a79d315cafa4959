"""What is left to search of an area. The work is done in cells, in which the map draws edges straight."""

from functools import partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import Geod
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from skysweep.search.coverage.grid import TILE_CELLS, cells_to_degrees, degrees_to_cells
from skysweep.search.coverage.outlines import polygons_of, tidy
from skysweep.search.coverage_map.raster import TileCache, read_tile
from skysweep.search.coverage_map.summary import tile_totals
from skysweep.search.store.coverage import Tile
from skysweep.search.store.store import Store

MAX_GAP_CORNERS = 30_000

Mask = NDArray[np.bool_]

_EARTH = Geod(ellps="WGS84")
_OVERLAPS = TileCache(50_000)


def area_ha(shape: BaseGeometry) -> float:
    """The shape must be in degrees, and wound as GeoJSON asks."""
    return float(_EARTH.geometry_area_perimeter(shape)[0]) / 1e4


def covered_share(store: Store, tiles: list[Tile], shape: MultiPolygon) -> float:
    area, key = _in_cells(shape), hash(shape.wkb)

    def searched_cells(tile: Tile) -> float:
        if area.covers(_boxes([tile])[0]):
            return tile_totals(store, tile).searched_cells
        return (_outline(tile, read_tile(store, tile.x, tile.y).searched) & area).area

    searched = sum(
        _OVERLAPS.get((key, tile.x, tile.y), [tile], partial(searched_cells, tile))
        for tile in _touching(tiles, area)
    )
    return min(searched / area.area, 1.0)


def find_gaps(store: Store, tiles: list[Tile], shape: MultiPolygon) -> list[shapely.Polygon]:
    """List the gaps, largest first. Ragged ones are drawn in larger squares, which only adds to them."""
    area = _in_cells(shape)
    masks = {tile: read_tile(store, tile.x, tile.y).searched for tile in _touching(tiles, area)}
    for _ in range(TILE_CELLS.bit_length() - 1):
        if sum(map(_corners, masks.values())) <= MAX_GAP_CORNERS:
            break
        masks = {tile: _halved(mask) for tile, mask in masks.items()}
    gaps = area - shapely.union_all([_outline(tile, mask) for tile, mask in masks.items()])
    in_degrees = shapely.transform(MultiPolygon(polygons_of(gaps)), cells_to_degrees)
    return sorted(tidy([shapely.make_valid(in_degrees, method="structure")]).geoms, key=lambda gap: -gap.area)


def _in_cells(shape: MultiPolygon) -> BaseGeometry:
    area = shapely.make_valid(shapely.transform(shape, degrees_to_cells), method="structure")
    shapely.prepare(area)
    return area


def _boxes(tiles: list[Tile]) -> Any:
    corners = np.array([tile[:2] for tile in tiles]).reshape(-1, 2).T * TILE_CELLS
    return shapely.box(*corners, *(corners + TILE_CELLS))


def _touching(tiles: list[Tile], area: BaseGeometry) -> list[Tile]:
    return [tiles[index] for index in np.flatnonzero(shapely.intersects(area, _boxes(tiles)))]


def _corners(mask: Mask) -> int:
    return int(np.count_nonzero(np.diff(np.diff(mask, axis=0), axis=1)))


def _halved(mask: Mask) -> Mask:
    rows = mask[::2] & mask[1::2]
    return rows[:, ::2] & rows[:, 1::2]


def _outline(tile: Tile, mask: Mask) -> MultiPolygon:
    from rasterio import Affine, features  # GDAL takes a moment to load.

    step = TILE_CELLS // len(mask)
    to_cells = Affine(step, 0, tile.x * TILE_CELLS, 0, step, tile.y * TILE_CELLS)
    outlines = features.shapes(mask.view(np.uint8), mask, transform=to_cells)
    return MultiPolygon(
        [(rings[0], rings[1:]) for rings in (outline["coordinates"] for outline, _ in outlines)]
    )
