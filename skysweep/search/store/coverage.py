"""The cells of coverage, which Redis keeps in square blocks."""

from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from skysweep.search.coverage.grid import TILE_CELLS, WORLD_CELLS
from skysweep.search.incidents.looks import Look
from skysweep.search.store import keys
from skysweep.search.store.section import Batch, StoreSection

BLOCK_CELLS = 64
CELL = np.dtype([("best", "u1"), ("best_by", "u1"), ("second", "u1"), ("second_by", "u1"), ("time", "<u4")])
"""The qualities of the two best passes, a mark of each one's drone, and the Unix time of the last look."""

PASS_GAP_S = 60
"""Ground must have been out of view for this long before the same drone makes a new pass over it."""

# Redis runs this, so actors that cover the same ground need no lock and no retry.
# A time in the future is cut back, or a wrong clock would keep ground looking fresh.
# A drone's mark is from 1 to 127, with 128 added once its pass is over.
_ADD = f"""
local byte, pack, unpack = string.byte, struct.pack, struct.unpack
local clock = redis.call('TIME')
local time, drone = math.min(tonumber(ARGV[1]), tonumber(clock[1])), tonumber(ARGV[2])
for block = 3, #KEYS do
  local key, qualities = KEYS[block], ARGV[3 * block - 4]
  local offset, width = unpack('<HH', ARGV[3 * block - 5])
  redis.call('HSET', KEYS[1], ARGV[3 * block - 6], string.format('%d.%06d', clock[1], clock[2]))
  if redis.call('EXISTS', key) == 0 then
    redis.call('SETRANGE', key, {8 * BLOCK_CELLS**2 - 1}, '\\0')
  end
  for row = 0, #qualities / width - 1 do
    local start = 8 * (offset + row * {BLOCK_CELLS})
    local old, new = redis.call('GETRANGE', key, start, start + 8 * width - 1), {{}}
    for column = 1, width do
      local quality = byte(qualities, row * width + column)
      local best, best_by, second, second_by, seen = unpack('<BBBBI4', old, 8 * column - 7)
      if quality > 0 then
        if time > seen + {PASS_GAP_S} then best_by, second_by = best_by % 128 + 128, second_by % 128 + 128 end
        if best_by == drone or (time < seen - {PASS_GAP_S} and best_by % 128 == drone) then
          if quality > best then best = quality end
        elseif quality > second then
          second, second_by = quality, drone
          if second > best then best, best_by, second, second_by = second, second_by, best, best_by end
        end
        if time > seen and 2 * quality >= best then seen = time end
      end
      new[column] = pack('<BBBBI4', best, best_by, second, second_by, seen)
    end
    redis.call('SETRANGE', key, start, table.concat(new))
  end
end
local newest = math.max(time, tonumber(redis.call('GET', KEYS[2]) or 0))
redis.call('SET', KEYS[2], string.format('%d', newest))
"""


class Tile(NamedTuple):
    x: int
    y: int
    changed_at: float
    """Redis's clock gives this to a microsecond, so it also tells one state of the tile from another."""


class CoverageStore(StoreSection):
    def tiles(self) -> list[Tile]:
        """The tiles, at the zoom of the cells, that have any coverage."""
        return [
            Tile(int(x), int(y), float(changed_at))
            for name, changed_at in self._call("HGETALL", keys.COVERAGE_TILES).items()
            for x, y in [name.split(b":")]
        ]

    def cells(self, x: int, y: int) -> NDArray[np.void]:
        """One tile's square of `CELL` records."""
        side, blank = TILE_CELLS // BLOCK_CELLS, bytes(CELL.itemsize * BLOCK_CELLS**2)
        names = [
            keys.coverage_block(x * side + right, y * side + down) for down, right in np.ndindex(side, side)
        ]
        blocks = b"".join(block or blank for block in self._call("MGET", *names))
        # Plain integers are rearranged several times faster than records.
        numbers = np.frombuffer(blocks, np.uint64).reshape(side, side, BLOCK_CELLS, BLOCK_CELLS)
        return numbers.swapaxes(1, 2).reshape(TILE_CELLS, TILE_CELLS).view(CELL)

    def newest_look_at(self) -> int:
        return int(self._call("GET", keys.COVERAGE_NEWEST) or 0)


def queue_sweep(batch: Batch, look: Look) -> None:
    """Add the look's coverage to a transaction. Adding it twice in a row changes no cell."""
    if (sweep := look.sweep) is None:
        return
    names = [keys.COVERAGE_TILES, keys.COVERAGE_NEWEST]
    values: list[int | str | bytes] = [
        min(max(int(look.time), 1), 2**32 - 1),
        crc32(look.recording.drone.encode()) % 127 + 1,
    ]
    height, width = sweep.qualities.shape
    for row in range(sweep.row - sweep.row % BLOCK_CELLS, sweep.row + height, BLOCK_CELLS):
        for column in range(sweep.column - sweep.column % BLOCK_CELLS, sweep.column + width, BLOCK_CELLS):
            down, right = row - sweep.row, column - sweep.column
            part = sweep.qualities[max(down, 0) : down + BLOCK_CELLS, max(right, 0) : right + BLOCK_CELLS]
            if part.any():
                names.append(keys.coverage_block(column % WORLD_CELLS // BLOCK_CELLS, row // BLOCK_CELLS))
                place = np.array([max(-down, 0) * BLOCK_CELLS + max(-right, 0), part.shape[1]], "<u2")
                tile = f"{column % WORLD_CELLS // TILE_CELLS}:{row // TILE_CELLS}"
                values += [tile, place.tobytes(), part.tobytes()]
    batch.eval(_ADD, len(names), *names, *values)
