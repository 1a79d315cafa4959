"""How many sightings a second one core merges from a large fleet, with inference left out."""

import gc
import math
import os
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

import click
import numpy as np
from scipy.spatial import KDTree

from skysweep.core.redis_client import connect
from skysweep.core.settings import load_settings
from skysweep.core.settings.search import SearchSettings
from skysweep.footage.transport.messages import Recording
from skysweep.geo.camera import Points
from skysweep.geo.earth import Position, offset_to_position
from skysweep.geo.pose import Pose
from skysweep.geo.view import Fix, Slips
from skysweep.search.coverage.grid import cell_size_m, degrees_to_cells
from skysweep.search.coverage.sweep import Sweep
from skysweep.search.incidents.drone import Drone
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.looks import FrameLocation, Look, Sighting
from skysweep.search.incidents.run import Run
from skysweep.search.store import keys
from skysweep.search.store.merges import queue_changes
from skysweep.search.store.store import Store
from skysweep.search.tracking.merger import Merger
from skysweep.search.tracking.merging import Merge
from skysweep.server.startup.stack import local_servers
from skysweep.vision.types import Weather

CENTRE = Position(46.5, 9.8)
STARTED_AT = 1.8e9
STORED_APART_M = 20.0

_HALF_VIEW_M = np.array([25.0, 14.0])
_LANE_M = 40.0
_SPEED_M_S = 5.0
_RECALL = 0.85
_WARM_UP_S = 10
_PICTURE = bytes(5000)
_QUALITIES = np.full(
    np.ceil(2 * _HALF_VIEW_M / cell_size_m(CENTRE.latitude)).astype(int)[::-1], 200, np.uint8
)


class Speed(NamedTuple):
    sightings: int
    looks: int
    wall_s: float
    merger_s: float
    redis_s: float


def _look(drone: int, second: int, here_m: Points, people_m: Points, rng: np.random.Generator) -> Look:
    """Of people at `people_m`, from a drone that believes it is at `here_m`."""
    here = offset_to_position(CENTRE, *here_m)
    sightings = [
        Sighting((n, 0, n + 30, 30), score, Fix(offset_to_position(CENTRE, *each), 2.3, 0.4, 0.026), _PICTURE)
        for n, (each, score) in enumerate(
            zip(people_m, rng.uniform(0.6, 0.9, len(people_m)).tolist(), strict=True)
        )
    ]
    corners_m = here_m + _HALF_VIEW_M * [(-1, 1), (1, 1), (1, -1), (-1, -1)]
    where = FrameLocation(
        STARTED_AT + second,
        Pose(second, *here, 35, 0, -90, 0, 24),
        True,
        tuple(offset_to_position(CENTRE, *each) for each in corners_m),
        slips=Slips(here, rng.uniform(-1, 1, (40, 2)) * _HALF_VIEW_M, rng.normal(0, 0.1, (40, 2))),
    )
    recording = Recording(drone=f"drone-{drone}", id="sortie", source="simulated", started_at=STARTED_AT)
    column, row = degrees_to_cells(where.footprint[0][::-1]).astype(int).tolist()
    sweep = Sweep(column, row, _QUALITIES)
    return Look(recording, second, where, (1920, 1080), Weather(0, 0, 0, 0), sightings, sweep=sweep)


def fleet_looks(drones: int, seconds: int, per_look: float) -> Iterator[Look]:
    """Drones fly north in lanes whose views overlap by a fifth, each with its own GPS error."""
    rng = np.random.default_rng(0)
    size_m = np.array([drones * _LANE_M, 60 + _SPEED_M_S * seconds + 2 * _HALF_VIEW_M[1]])
    people_m = rng.uniform(
        0, size_m, (round(per_look / _RECALL * size_m.prod() / (4 * _HALF_VIEW_M.prod())), 2)
    )
    starts_m = np.column_stack(
        [(np.arange(drones) + 0.5) * _LANE_M, _HALF_VIEW_M[1] + rng.uniform(0, 60, drones)]
    )
    biases_m, tree = rng.normal(0, 2.1, (drones, 2)), KDTree(people_m / _HALF_VIEW_M)
    for second in range(seconds):
        for drone, here_m in enumerate(starts_m + np.array([0, _SPEED_M_S * second])):
            seen_m = people_m[tree.query_ball_point(here_m / _HALF_VIEW_M, 1, p=np.inf)]
            seen_m = seen_m[rng.random(len(seen_m)) < _RECALL]
            seen_m += biases_m[drone] + rng.normal(0, 0.15, seen_m.shape)
            yield _look(drone, second, here_m + biases_m[drone], seen_m, rng)


def fill(store: Store, count: int) -> None:
    """Store incidents on a square grid that reaches south and east from `CENTRE`, where nobody flies."""
    rng, side = np.random.default_rng(1), math.isqrt(count - 1) + 1
    first = store.redis.incrby(keys.LAST_ID, count) - count + 1
    for row in range(math.ceil(count / side)):
        columns = np.arange(min(side, count - row * side))
        places_m = np.column_stack([columns, np.full(len(columns), -row - 5)]) * STORED_APART_M
        look = _look(row, -3600, places_m[0], places_m, rng)
        merge = Merge(look, 0.7, int)
        for number, sighting in enumerate(look.sightings, first + row * side):
            run = Run.begin(look, sighting)
            run.add(look, sighting)
            merge.changed[number] = Incident(id=number, runs=[run])
        merge.finish()
        with store.batch() as batch:
            queue_changes(batch, merge, None)


def _fly_in(drone: Drone) -> None:
    """One that has been up a while has a full trail to write at each look."""
    for north_m in range(-600, 0, 5):
        drone.move(Pose(0, *offset_to_position(CENTRE, 0, north_m), 35))


def measure(store: Store, looks: list[Look], stored: int) -> Speed:
    """Of the looks after the first few seconds, by when each drone has runs going."""
    store.clear()
    fill(store, stored)
    gc.freeze()  # The looks that wait here are no cost of merging.
    merger = Merger(store, SearchSettings())
    for look in looks:
        if look.video_time_s == 0:
            store.update_drone(look.recording.drone, _fly_in)
        if look.video_time_s < _WARM_UP_S:
            merger.merge(look)

    def clocks() -> Points:
        used = store.redis.info("cpu")
        return np.array(
            [time.perf_counter(), time.process_time(), used["used_cpu_user"] + used["used_cpu_sys"]]
        )

    timed, before = [look for look in looks if look.video_time_s >= _WARM_UP_S], clocks()
    for look in timed:
        merger.merge(look)
    return Speed(sum(len(look.sightings) for look in timed), len(timed), *(clocks() - before))


@click.command(help=__doc__)
@click.option("--drones", default=500)
@click.option("--seconds", default=10, help="Of flight that are timed.")
@click.option("--per-look", default=4.0, help="Sightings in each look, on average.")
@click.option("--stored", multiple=True, default=[10_000, 100_000], help="Incidents stored beforehand.")
@click.option("--shared-core/--own-core", default=True, help="Whether Redis runs on the merger's core.")
@click.option("--durable", is_flag=True, help="Have Redis sync each look to disk, as under `up`.")
def main(
    drones: int, seconds: int, per_look: float, stored: list[int], shared_core: bool, durable: bool
) -> None:
    looks, cores = list(fleet_looks(drones, _WARM_UP_S + seconds, per_look)), sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1] if shared_core else cores[-1:])  # Redis inherits this.
    with (
        tempfile.TemporaryDirectory() as name,
        local_servers(load_settings(data_dir=name), durable=durable) as stack,
    ):
        stack.wait_until_ready()
        os.sched_setaffinity(0, cores[:1])
        for count in stored:
            speed = measure(Store(connect(stack.settings)), looks, count)
            merger_ms, redis_ms = (each / speed.looks * 1000 for each in (speed.merger_s, speed.redis_s))
            click.echo(
                f"{count} stored: {speed.sightings / speed.wall_s:.0f} sightings a second; CPU for a look of "
                f"{speed.sightings / speed.looks:.1f}: merger {merger_ms:.2f} ms, Redis {redis_ms:.2f} ms"
            )


if __name__ == "__main__":
    main()
