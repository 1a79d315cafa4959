"""How well people are placed and counted by five drones over 30° slopes. Needs no models."""

import heapq
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.hillside import CENTRE, STARTED_AT, Crowd, Link, Sortie, write_terrain
from skysweep.core.redis_client import connect
from skysweep.core.settings import load_settings
from skysweep.core.settings.search import SearchSettings
from skysweep.geo.earth import position_to_offset
from skysweep.search.store.store import Store
from skysweep.search.tracking.merger import Merger
from skysweep.server.startup.stack import local_servers

CASES = {"recorded": (False, True), "live, late": (True, True), "no terrain": (False, False)}
"""Whether the video is late with poses at 0.5 Hz, and whether there is a terrain file."""


class Outcome(NamedTuple):
    people: int
    incidents: int
    errors_m: list[float]
    radii_m: list[float]


def search(store: Store, folder: Path, seed: int, late: bool, with_terrain: bool) -> Outcome:
    """One search, merged into the emptied `store`."""
    rng = np.random.default_rng(seed)
    terrain, crowd, seen = write_terrain(folder / "terrain.tif", rng), Crowd(rng), set[int]()
    fleet = [Sortie(n, rng, Link(2.0, rng.uniform(1, 5)) if late else Link()) for n in range(5)]
    store.clear()
    merger = Merger(store, SearchSettings())
    looks = (each.looks(crowd, terrain if with_terrain else None, seen) for each in fleet)
    for look in heapq.merge(*looks, key=lambda look: look.recording.started_at + look.video_time_s):
        merger.merge(look)
    incidents = store.incidents()
    errors_m = np.array(
        [
            np.hypot(*(crowd.at(each.last_seen - STARTED_AT) - position_to_offset(CENTRE, each.position)).T)
            for each in incidents
            if each.position
        ]
    )
    # One to one; an incident left over is measured to the nearest person, so that it counts too.
    nearest_m = errors_m.min(1)
    rows, columns = linear_sum_assignment(np.minimum(errors_m, 30))
    nearest_m[rows] = np.where(errors_m[rows, columns] < 30, errors_m[rows, columns], nearest_m[rows])
    return Outcome(
        len(seen),
        len(incidents),
        nearest_m.tolist(),
        [each.place.error_m for each in incidents if each.place],
    )


def summarise(outcomes: list[Outcome]) -> tuple[float, float, float]:
    """The share inside `error_m`, the median error and the median `error_m`."""
    errors_m, radii_m = (
        np.concatenate([o.errors_m for o in outcomes]),
        np.concatenate([o.radii_m for o in outcomes]),
    )
    return float(np.mean(errors_m <= radii_m)), float(np.median(errors_m)), float(np.median(radii_m))


@click.command(help=__doc__)
@click.option("--searches", default=20)
@click.option("--first-seed", default=100)
@click.option("--case", "cases", multiple=True, default=list(CASES), type=click.Choice(list(CASES)))
def main(searches: int, first_seed: int, cases: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        local_servers(load_settings(data_dir=name), durable=False) as stack,
    ):
        stack.wait_until_ready()
        store = Store(connect(stack.settings))
        for case in cases:
            outcomes = [search(store, Path(name), first_seed + n, *CASES[case]) for n in range(searches)]
            inside, error_m, radius_m = summarise(outcomes)
            click.echo(
                f"{case}: {inside:.1%} inside error_m (median {radius_m:.1f} m), median error {error_m:.1f} m"
            )
            click.echo(
                "  incidents/people: " + " ".join(f"{each.incidents}/{each.people}" for each in outcomes)
            )


if __name__ == "__main__":
    main()
