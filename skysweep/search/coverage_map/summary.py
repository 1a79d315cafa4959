"""How much has been searched, where and when."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from skysweep.search.coverage.estimate import LEVELS
from skysweep.search.coverage.grid import TILE_CELLS, WORLD_CELLS, Bounds, cell_ha, cells_to_degrees
from skysweep.search.coverage_map.raster import TileCache, read_tile
from skysweep.search.incidents.incident import iso_time
from skysweep.search.store.coverage import Tile
from skysweep.search.store.store import Store

NOTE = (
    "An estimate for someone in the open. Tree cover is not modelled: ground under trees shows as searched, "
    "though nobody there can be seen."
)

_LEVEL_COLOURS = ("#e3cdf2", "#b07fdb", "#7029b8")

AGES_S = {"under 15 min": 900, "under 1 h": 3600, "under 6 h": 6 * 3600, "older": 2**32}
_AGE_COLOURS = ("#7029b8", "#b07fdb", "#f0c98a", "#c77400")


class Shade(BaseModel):
    name: str
    colour: str = Field(description="As in the tiles: #rrggbb.")


class Level(Shade):
    min_quality: float = Field(description="The estimated chance that a person in the open was seen.")


LEVEL_SHADES = [
    Level(name=name, min_quality=least, colour=colour)
    for (name, least), colour in zip(LEVELS.items(), _LEVEL_COLOURS, strict=True)
]
AGE_SHADES = [Shade(name=name, colour=colour) for name, colour in zip(AGES_S, _AGE_COLOURS, strict=True)]


class Summary(BaseModel):
    updated_at: str | None = Field(description="When coverage last changed.")
    newest_look: str | None = Field(description="When the newest frame that earned any was taken.")
    searched_ha: float = Field(description="Ground at the level `fair` or better.")
    bounds: Bounds | None = Field(description="West, south, east, north; east is over 180 across that line.")
    levels: list[Level] = LEVEL_SHADES
    ages: list[Shade] = AGE_SHADES
    note: str = NOTE


class TileTotals(NamedTuple):
    searched_cells: int
    box: tuple[int, int, int, int]
    """Left, top, right and bottom of its coverage, in cells."""


_TOTALS = TileCache(50_000)


def tile_totals(store: Store, tile: Tile) -> TileTotals:
    def count() -> TileTotals:
        raster = read_tile(store, tile.x, tile.y)
        columns, rows = raster.seen.max(0) > 0, raster.seen.max(1) > 0
        left, top = tile.x * TILE_CELLS, tile.y * TILE_CELLS
        box = (
            left + int(columns.argmax()),
            top + int(rows.argmax()),
            left + TILE_CELLS - int(columns[::-1].argmax()),
            top + TILE_CELLS - int(rows[::-1].argmax()),
        )
        return TileTotals(int(np.count_nonzero(raster.searched)), box)

    return _TOTALS.get(tile[:2], [tile], count)


def extent(store: Store, tiles: list[Tile]) -> tuple[int, int, int, int]:
    """The box of cells round all coverage, the short way round the world."""
    boxes = np.array(sorted(tile_totals(store, tile).box for tile in tiles))
    first = (int(np.diff(boxes[:, 0], append=boxes[0, 0] + WORLD_CELLS).argmax()) + 1) % len(boxes)
    boxes[:first, ::2] += WORLD_CELLS
    (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
    return left, top, right, bottom


def box_to_bounds(left: int, top: int, right: int, bottom: int) -> Bounds:
    west, south, east, north = cells_to_degrees([[left, bottom], [right, top]]).round(7).ravel().tolist()
    return west, south, east, north


def summarise(store: Store) -> Summary:
    if not (tiles := store.coverage.tiles()):
        return Summary(updated_at=None, newest_look=None, searched_ha=0, bounds=None)
    searched_ha = sum(
        tile_totals(store, tile).searched_cells * cell_ha((tile.y + 0.5) * TILE_CELLS) for tile in tiles
    )
    return Summary(
        updated_at=iso_time(max(tile.changed_at for tile in tiles)),
        newest_look=iso_time(store.coverage.newest_look_at()),
        searched_ha=round(searched_ha, 2),
        bounds=box_to_bounds(*extent(store, tiles)),
    )
