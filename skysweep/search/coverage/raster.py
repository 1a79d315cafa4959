"""Reads coverage from Redis as tiles, at the zoom of the cells or any below it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.search.coverage.estimate import SEARCHED, combined
from skysweep.search.coverage.grid import TILE_CELLS, ZOOM
from skysweep.search.coverage.sweep import BLOCK_CELLS, CELL, TILES, block_key

T = TypeVar("T")

_NEVER = np.uint32(2**32 - 1)
_BLOCKS = TILE_CELLS // BLOCK_CELLS
_BLANK_BLOCK = bytes(CELL.itemsize * BLOCK_CELLS**2)
_CHANCES = np.arange(256) / 255
_QUALITIES = (255 * combined(_CHANCES[:, None], _CHANCES)).round().astype(np.uint8)


class Tile(NamedTuple):
    x: int
    y: int
    changed_at: float
    """By Redis's clock, to a microsecond, so it also tells one state of the tile from another."""


class Raster(NamedTuple):
    """Each pixel stands for one cell, or for a square of them."""

    seen: NDArray[np.uint8]
    """The share of its cells that have any coverage, in 255ths."""
    quality: NDArray[np.uint8]
    """The mean over all its cells, in 255ths."""
    time: NDArray[np.uint32]
    """Of the oldest among the last looks at its cells; the largest number where there is none."""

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


class Memo:
    """Keeps what was worked out from some tiles, until one of them changes."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._kept: OrderedDict[Hashable, tuple[int, Any]] = OrderedDict()

    def get(self, key: Hashable, tiles: list[Tile], work: Callable[[], T]) -> T:
        version = hash(frozenset(tiles))
        with self._lock:
            kept = self._kept.get(key)
        value: T = kept[1] if kept and kept[0] == version else work()
        with self._lock:
            self._kept[key] = version, value
            self._kept.move_to_end(key)
            if len(self._kept) > self._size:
                self._kept.popitem(last=False)
        return value


_HALVES = Memo(800)  # 100 kB each.


def stored_tiles(redis: Any) -> list[Tile]:
    """Those at the zoom of the cells that have any coverage."""
    return [
        Tile(int(x), int(y), float(changed_at))
        for name, changed_at in redis.hgetall(TILES).items()
        for x, y in [name.split(b":")]
    ]


def tiles_under(tiles: list[Tile], zoom: int, x: int, y: int) -> list[Tile]:
    return [tile for tile in tiles if (tile.x >> ZOOM - zoom, tile.y >> ZOOM - zoom) == (x, y)]


def read_tile(redis: Any, x: int, y: int) -> Raster:
    """At the zoom of the cells."""
    blocks = b"".join(block or _BLANK_BLOCK for block in redis.mget(_block_keys(x, y)))
    # Plain integers are rearranged several times faster than records.
    numbers = np.frombuffer(blocks, np.uint64).reshape(_BLOCKS, _BLOCKS, BLOCK_CELLS, BLOCK_CELLS)
    cells = numbers.swapaxes(1, 2).reshape(TILE_CELLS, TILE_CELLS).view(CELL)
    quality = _QUALITIES.take(cells["best"].astype(np.uint16) << 8 | cells["second"])
    seen = quality > 0
    return Raster(seen * np.uint8(255), quality, np.where(seen, cells["time"], _NEVER))


def read_raster(redis: Any, tiles: list[Tile], zoom: int, x: int, y: int) -> Raster:
    """One tile at any zoom up to that of the cells. Only the parts that have changed are read again."""
    if zoom == ZOOM:
        return read_tile(redis, x, y)
    raster, half = Raster.blank(), TILE_CELLS // 2
    for down, right in np.ndindex(2, 2):
        if part := _half(redis, tiles, zoom + 1, 2 * x + right, 2 * y + down):
            raster.paste(part, down * half, right * half)
    return raster


def _half(redis: Any, tiles: list[Tile], zoom: int, x: int, y: int) -> Raster | None:
    if not (under := tiles_under(tiles, zoom, x, y)):
        return None
    return _HALVES.get((zoom, x, y), under, lambda: read_raster(redis, under, zoom, x, y).halved())


def _block_keys(x: int, y: int) -> Iterator[str]:
    for down, right in np.ndindex(_BLOCKS, _BLOCKS):
        yield block_key(x * TILE_CELLS + right * BLOCK_CELLS, y * TILE_CELLS + down * BLOCK_CELLS)
