"""Frames over drawn ground, and the coverage that they leave at a place."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from skysweep.geo.camera import Camera
from skysweep.geo.earth import offset_to_position
from skysweep.geo.ground import FlatGround
from skysweep.geo.view import Errors, View
from skysweep.pipeline.analysis.sweeper import Sweeper
from skysweep.search.coverage.grid import TILE_CELLS, WORLD_CELLS, degrees_to_cells
from skysweep.search.coverage.sweep import Sweep
from skysweep.search.coverage_map.raster import read_tile
from skysweep.search.incidents.looks import FrameLocation, Look
from skysweep.search.store.coverage import queue_sweep
from tests.search.tracking.world import CLEAR, SPLIT, recording

SIZE = (960, 540)
ERRORS = Errors(2, 2, 0.7, 0.02, 0.3)


@cache
def ground_picture(seed=0):
    """With detail at every scale, as real ground has."""
    rng = np.random.default_rng(seed)
    layers = (rng.normal(0, 11, (SIZE[1] // n, SIZE[0] // n)).astype(np.float32) for n in (1, 3, 8, 24, 90))
    grey = 120 + sum(cv2.resize(layer, SIZE, interpolation=cv2.INTER_CUBIC) for layer in layers)
    return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def view_from(
    position=SPLIT, height_m=35, yaw_deg=0, pitch_deg=-90, ground=None, errors=ERRORS, focal_px=780
):
    camera = Camera(position, height_m, yaw_deg, pitch_deg, 0, focal_px, *SIZE)
    return View(camera, ground or FlatGround(height_m, 1.5), errors)


def frame_of(view, image=None):
    image = ground_picture() if image is None else image
    return SimpleNamespace(view=view, image=image, is_photo=False)


def measure(view=None, image=None, weather=CLEAR, scale=1.0):
    return Sweeper().measure(frame_of(view or view_from(), image), weather, scale)


def cell_at(east_m, north_m, origin=SPLIT):
    column, row = degrees_to_cells(offset_to_position(origin, east_m, north_m)[::-1]).astype(int).tolist()
    return column, row


def earned(sweep, east_m=0, north_m=0, origin=SPLIT):
    if sweep is None:
        return 0
    column, row = cell_at(east_m, north_m, origin)
    down, right = row - sweep.row, (column - sweep.column) % WORLD_CELLS
    height, width = sweep.qualities.shape
    return sweep.qualities[down, right] / 255 if 0 <= down < height and right < width else 0


def patch(quality=0.7, cells=(10, 10), origin=SPLIT):
    """Even coverage round a place."""
    column, row = cell_at(0, 0, origin)
    return Sweep(column - cells[1] // 2, row - cells[0] // 2, np.full(cells, round(255 * quality), np.uint8))


def look_with(sweep, drone="alpha", time=1e9):
    look = Look(recording(drone), time - 1e9, FrameLocation(time), SIZE, CLEAR, [])
    return replace(look, sweep=sweep)


def cover(store, sweep, drone="alpha", time=1e9):
    with store.redis.pipeline() as pipe:
        queue_sweep(pipe, look_with(sweep, drone, time))
        pipe.execute()


def stored(store, column, row):
    """The cell's quality, and when it was last seen."""
    (x, right), (y, down) = divmod(column % WORLD_CELLS, TILE_CELLS), divmod(row, TILE_CELLS)
    raster = read_tile(store, x, y)
    return raster.quality[down, right] / 255, raster.time[down, right]
