"""The cost of coverage, in CPU time: `python -m benchmarks.coverage_speed`."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import click
import cv2
import numpy as np
import rasterio
import shapely

from skysweep.core.redis_client import connect
from skysweep.core.settings import load_settings
from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, offset_to_position
from skysweep.geo.ground import FlatGround, TerrainGround
from skysweep.geo.terrain import Terrain
from skysweep.geo.view import Errors, View
from skysweep.pipeline.analysis.frames import Frame
from skysweep.pipeline.analysis.sweeper import Sweeper
from skysweep.search.coverage.grid import TILE_CELLS, ZOOM, cell_size_m, cells_to_degrees, degrees_to_cells
from skysweep.search.coverage.outlines import tidy
from skysweep.search.coverage.sweep import Sweep
from skysweep.search.coverage_map import areas
from skysweep.search.coverage_map.picture import coverage_picture, coverage_tile
from skysweep.search.coverage_map.summary import summarise
from skysweep.search.incidents.looks import Look
from skysweep.search.store.coverage import queue_sweep
from skysweep.search.store.store import Store
from skysweep.server.startup.stack import local_servers
from skysweep.vision.types import Weather

_HERE = Position(43.5, 16.4)
_LOOKS = 300
_DAY_SIDE_M = 13_400
"""20 drones, each sweeping 50 m at 5 m/s for 10 hours, cover a square of this side."""


def _write(store: Store, sweep: Sweep | None) -> None:
    look = SimpleNamespace(sweep=sweep, time=time.time(), recording=SimpleNamespace(drone="alpha"))
    with store.batch() as batch:
        queue_sweep(batch, cast(Look, look))


def _cpu_ms(store: Store, work: Callable[[], object]) -> float:
    """Of this process and of Redis."""

    def used_s() -> float:
        usage = store.redis.info("cpu")
        return float(time.process_time() + usage["used_cpu_sys"] + usage["used_cpu_user"])

    started_s = used_s()
    work()
    return 1000 * (used_s() - started_s)


def _hills(path: Path) -> Terrain:
    waves = np.sin(np.arange(400) / 6)
    corner = rasterio.Affine(1e-4, 0, _HERE.longitude - 0.02, 0, -1e-4, _HERE.latitude + 0.02)
    with rasterio.open(path, "w", "GTiff", 400, 400, 1, "EPSG:4326", corner, "float32") as file:
        file.write(10 * np.outer(waves, waves), 1)
    return Terrain([path])


def _time_looks(
    store: Store, name: str, camera: Camera, scale: float, terrain: Terrain | None = None
) -> None:
    noise = np.random.default_rng(0).normal(128, 150, (2 * camera.height_px, camera.width_px, 3))
    strip = cv2.GaussianBlur(noise.clip(0, 255).astype(np.uint8), (0, 0), 2)
    frames = []
    for index in range(_LOOKS):
        place, top = offset_to_position(_HERE, 0, 5 * index), 97 * index % camera.height_px
        flat = FlatGround(camera.height_m, 1.5)
        ground = TerrainGround(terrain, place, camera.height_m, 1.5) if terrain else flat
        view = View(replace(camera, position=place), ground, Errors(2, 2, 0.7, 0.02, 0.3))
        _ = view.footprint  # The pipeline has worked this out already.
        frames.append(SimpleNamespace(view=view, image=strip[top : top + camera.height_px], is_photo=False))
    sweeper, sweeps = Sweeper(), list[Sweep | None]()
    measured = (sweeper.measure(cast(Frame, each), Weather(0, 0, 0, 0), scale) for each in frames)
    measure_ms = _cpu_ms(store, lambda: sweeps.extend(measured)) / _LOOKS
    write_ms = _cpu_ms(store, lambda: list(map(partial(_write, store), sweeps))) / _LOOKS
    cells = np.mean([np.count_nonzero(each.qualities) if each else 0 for each in sweeps])
    click.echo(f"{name}, {cells:.0f} cells: {measure_ms:.2f} ms to measure, {write_ms:.2f} ms to write")


def _time_day(store: Store) -> None:
    store.clear()
    side, rng = int(_DAY_SIDE_M / cell_size_m(_HERE.latitude)[0]), np.random.default_rng(0)
    left, top = degrees_to_cells(_HERE[::-1]).astype(int).tolist()
    for row in range(0, side, 32):
        rough = cv2.resize(rng.random((4, side // 16)), (side, 32))
        _write(store, Sweep(left, top + row, np.where(rough > 0.2, 160, 0).astype(np.uint8)))
    click.echo(f"A day's flying: {store.redis.info('memory')['used_memory'] / 1e6:.0f} MB in Redis")
    corners = cells_to_degrees([[left + 50, top + 50], [left + side - 50, top + side - 50]])
    steps: dict[str, Callable[[], object]] = {"summary": partial(summarise, store)}
    for zoom in 8, 12, 15:
        x, y = ((each + side // 2) // TILE_CELLS >> ZOOM - zoom for each in (left, top))
        steps[f"tile at zoom {zoom}"] = partial(coverage_tile, store, zoom, x, y, "quality")
    steps["report's picture"] = partial(coverage_picture, store)
    whole = [("All", tidy([shapely.MultiPoint(corners).envelope]))]
    steps["share"] = lambda: areas.read_stored_areas(store) or areas.add_areas(store, whole)
    for name, step in steps.items():
        first_ms = _cpu_ms(store, step)
        for column, row in rng.integers(0, side, (20, 2)).tolist():
            _write(store, Sweep(left + column, top + row, np.full((8, 14), 160, np.uint8)))
        moved_ms, still_ms = _cpu_ms(store, step), _cpu_ms(store, step)
        click.echo(
            f"{name}: {first_ms:.0f} ms, {moved_ms:.0f} ms after 20 looks, {still_ms:.0f} ms unchanged"
        )
    click.echo(f"gaps: {_cpu_ms(store, lambda: areas.area_gaps(store, 1)):.0f} ms")


@click.command()
def main() -> None:
    """What a look costs, and what drawing costs after a day's flying by 20 drones."""
    cv2.setNumThreads(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_servers(load_settings().in_scratch_folder(Path(folder)), durable=False) as stack,
    ):
        stack.wait_until_ready()
        store, low = Store(connect(stack.settings)), Camera(_HERE, 35, 20, -90, 0, 1330, 1920, 1080)
        _time_looks(store, "1080p from 35 m", low, 0.58)
        _time_looks(store, "the same over hills", low, 0.58, _hills(Path(folder) / "hills.tif"))
        _time_looks(store, "4K from 100 m", Camera(_HERE, 100, 20, -90, 0, 2660, 3840, 2160), 0.83)
        _time_day(store)


if __name__ == "__main__":
    main()
