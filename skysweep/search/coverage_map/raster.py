"""Reads coverage as tiles, at the zoom of the cells or any below it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from skysweep.search.coverage.estimate import SEARCHED, combined
from skysweep.search.coverage.grid import TILE_CELLS, ZOOM
from skysweep.search.store.coverage import Tile
from skysweep.search.store.store import Store

T = TypeVar("T")

_NEVER = np.uint32(2**32 - 1)
_CHANCES = np.arange(256) / 255
_QUALITIES = (255 * combined(_CHANCES[:, None], _CHANCES)).round().astype(np.uint8)


class Raster(NamedTuple):
    """Each pixel stands for one cell, or for a square of them."""

    seen: NDArray[np.uint8]
    """The share of its cells that have any coverage, in 255ths."""
    quality: NDArray[np.uint8]
    """The mean over all its cells, in 255ths."""
    time: NDArray[np.uint32]
    """When its least recently seen cell was last seen, or the largest number where none was."""

    @classmethod
    def blank(cls) -> "Raster":
        seen, quality = np.zeros((2, TILE_CELLS, TILE_CELLS), np.uint8)
        return cls(seen, quality, np.full(seen.shape, _NEVER))

    @property
    def searched(self) -> NDArray[np.bool_]:
        return self.quality >= 255 * SEARCHED

    def paste(self, part: "Raster", top: int, left: int) -> None:
        place = np.s_[top : top + part.seen.shape[0], left : left + part.seen.shape[1]]
        self.seen[place], self.quality[place], self.time[place] = part

    def halved(self) -> "Raster":
        seen, quality = (
            np.asarray(cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
            for each in (self.seen, self.quality)
        )
        rows = np.minimum(self.time[::2], self.time[1::2])
        time = np.minimum(rows[:, ::2], rows[:, 1::2])
        # Whatever was seen stays visible, however far out the map is zoomed.
        return Raster(np.maximum(seen, time < _NEVER), quality, time)


class TileCache:
    """Keeps what was worked out from some tiles, until one of them changes."""

    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        self._kept: LRUCache[Hashable, tuple[int, Any]] = LRUCache(size)

    def get(self, key: Hashable, tiles: list[Tile], work: Callable[[], T]) -> T:
        version = hash(frozenset(tiles))
        with self._lock:
            kept = self._kept.get(key)
        value: T = kept[1] if kept and kept[0] == version else work()
        with self._lock:
            self._kept[key] = version, value
        return value


_HALVES = TileCache(800)  # Each takes 100 kB.


def tiles_under(tiles: list[Tile], zoom: int, x: int, y: int) -> list[Tile]:
    return [tile for tile in tiles if (tile.x >> ZOOM - zoom, tile.y >> ZOOM - zoom) == (x, y)]


def read_tile(store: Store, x: int, y: int) -> Raster:
    """Read one tile at the zoom of the cells."""
    cells = store.coverage.cells(x, y)
    quality = _QUALITIES.take(cells["best"].astype(np.uint16) << 8 | cells["second"])
    seen = quality > 0
    return Raster(seen * np.uint8(255), quality, np.where(seen, cells["time"], _NEVER))


def read_raster(store: Store, tiles: list[Tile], zoom: int, x: int, y: int) -> Raster:
    """Read one tile at any zoom up to that of the cells. Only the parts that changed are read again."""
    if zoom == ZOOM:
        return read_tile(store, x, y)
    raster, half = Raster.blank(), TILE_CELLS // 2
    for down, right in np.ndindex(2, 2):
        if part := _half(store, tiles, zoom + 1, 2 * x + right, 2 * y + down):
            raster.paste(part, down * half, right * half)
    return raster


def _half(store: Store, tiles: list[Tile], zoom: int, x: int, y: int) -> Raster | None:
    if not (under := tiles_under(tiles, zoom, x, y)):
        return None
    return _HALVES.get((zoom, x, y), under, lambda: read_raster(store, under, zoom, x, y).halved())
