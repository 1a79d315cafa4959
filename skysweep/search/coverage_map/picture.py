"""Draws coverage, as tiles for the map and as one picture for the report."""

import time
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.search.coverage.grid import TILE_CELLS, ZOOM, Bounds
from skysweep.search.coverage_map.raster import Raster, read_raster, tiles_under
from skysweep.search.coverage_map.summary import AGE_SHADES, AGES_S, LEVEL_SHADES, box_to_bounds, extent
from skysweep.search.store.store import Store

View = Literal["quality", "age"]

_OPACITY = 150
_PICTURE_SIDE_PX = 1024


def coverage_tile(store: Store, zoom: int, x: int, y: int, view: View) -> bytes:
    """A web-mercator PNG, transparent where nothing was seen."""
    closer = max(zoom - ZOOM, 0)
    place = zoom - closer, x >> closer, y >> closer
    if not (tiles := tiles_under(store.coverage.tiles(), *place)):
        return _BLANK
    rows, columns = (((each * TILE_CELLS + np.arange(TILE_CELLS)) >> closer) % TILE_CELLS for each in (y, x))
    return _png(_paint(read_raster(store, tiles, *place), view).take(rows, 0).take(columns, 1))


def coverage_picture(store: Store) -> tuple[bytes, Bounds] | None:
    """All coverage by quality as a web-mercator PNG, and its bounds; None while there is none."""
    if not (tiles := store.coverage.tiles()):
        return None
    left, top, right, bottom = extent(store, tiles)
    further = ((max(right - left, bottom - top) - 1) // _PICTURE_SIDE_PX).bit_length()
    zoom = ZOOM - further
    left, top, right, bottom = left >> further, top >> further, -(-right >> further), -(-bottom >> further)
    xs, ys = (
        range(low // TILE_CELLS, -(-high // TILE_CELLS)) for low, high in [(left, right), (top, bottom)]
    )
    painted = np.vstack(
        [np.hstack([_paint(read_raster(store, tiles, zoom, x % 2**zoom, y)) for x in xs]) for y in ys]
    )
    cut = painted[top % TILE_CELLS :, left % TILE_CELLS :][: bottom - top, : right - left]
    return _png(cut), box_to_bounds(*(each << further for each in (left, top, right, bottom)))


def _paint(raster: Raster, view: View = "quality") -> NDArray[np.uint8]:
    """Blue, green, red and opacity. A pixel that is only partly covered is fainter."""
    # Zoomed far out, the quality of a nearly empty pixel is lost in rounding: it shows as the lowest.
    qualities = raster.quality / np.maximum(raster.seen, 16, dtype=np.float32)
    if view == "quality":
        colours = [each.colour for each in LEVEL_SHADES]
        shades = np.digitize(qualities, [each.min_quality for each in LEVEL_SHADES[1:]])
    else:
        colours = [each.colour for each in AGE_SHADES]
        shades = np.digitize(time.time() - raster.time, list(AGES_S.values())[:-1])
    palette = np.array([[*bytes.fromhex(colour[1:])[::-1], 0] for colour in colours], np.uint8)
    painted: NDArray[np.uint8] = palette.take(shades, 0)
    painted[..., 3] = np.where(raster.seen, (0.3 + raster.seen * np.float32(0.7 / 255)) * _OPACITY, 0)
    return painted


def _png(painted: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".png", painted)[1].tobytes()


_BLANK = _png(np.zeros((TILE_CELLS, TILE_CELLS, 4), np.uint8))
