"""People found and false alerts, by `skysweep scan` with its defaults."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from skysweep.footage.video.files import read_picture
from skysweep.geo.earth import Position, offset_to_position
from skysweep.lab.loadtest.scoring import read_truth, score
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import Scene, scatter_people

_PASS = Flight(height_m=32, size_px=(1920, 1080), frame_rate=5, speed_m_s=5)
_WEATHERS = {
    "clear": replace(_PASS, heading_deg=90, pitch_deg=-90),
    "fog": replace(
        _PASS, heading_deg=270, pitch_deg=-70, condition="fog", strength=0.6, gps_bias_m=(1.2, -0.8)
    ),
    "dark": replace(
        _PASS, heading_deg=90, pitch_deg=-90, condition="dark", strength=0.6, gps_bias_m=(-0.9, 1.1)
    ),
}
_SWATH_M = 44.0
_REAL_PEOPLE = Path(__file__).with_name("rock_people.json")


class Case(NamedTuple):
    name: str
    videos: list[Path]
    people: list[Position]
    hard: Sequence[Position] = ()


def scan(videos: list[Path], out: Path, **settings: str) -> dict[str, Any]:
    """`settings` are environment variables."""
    command = [sys.executable, "-m", "skysweep", "scan", *map(str, videos), "--out", str(out)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | settings)
    incidents: dict[str, Any] = json.loads((out / "incidents.geojson").read_bytes())
    return incidents


def recorded_cases(folder: Path) -> list[Case]:
    """The videos together, then each alone."""
    videos, (people, hard) = sorted(folder.glob("*.mp4")), read_truth(folder / "truth.geojson")
    alone = [Case(each.stem, [each], people, hard) for each in videos]
    return [Case("together", videos, people, hard), *alone]


def clutter_cases(photo: Path, metres_per_pixel: float, seed: int, out: Path) -> tuple[list[Case], float]:
    """Flights over a photo in each weather, then all together; and its hectares. `out` keeps the videos."""
    ground = read_picture(photo)[: round(_SWATH_M / metres_per_pixel)]
    north_m, east_m = (side * metres_per_pixel for side in ground.shape[:2])
    scene = Scene(ground, metres_per_pixel, scatter_people(4, (0.9 * east_m, 0.8 * north_m), seed), seed=seed)
    real_m = np.array(json.loads(_REAL_PEOPLE.read_bytes()).get(photo.stem, [])) * metres_per_pixel
    real = [offset_to_position(scene.centre, x - east_m / 2, north_m / 2 - y) for x, y in real_m.tolist()]
    people = scene.positions + real
    videos = {name: out / photo.stem / f"{name}.mp4" for name in _WEATHERS}
    for name, flight in _WEATHERS.items():
        if not videos[name].exists():
            write_flight(scene, replace(flight, duration_s=east_m / 5 + 4, seed=seed), videos[name])
    cases = [Case(name, [video], people) for name, video in videos.items()]
    return [*cases, Case("together", [*videos.values()], people)], east_m * north_m / 1e4


@click.group(help=__doc__)
@click.option("--every-frame", is_flag=True, help="The reference: every frame, at full precision.")
def main(every_frame: bool) -> None:
    os.environ.setdefault("SKYSWEEP_MODELS__SECOND_OPINION", "off")
    if every_frame:
        os.environ.update(SKYSWEEP_SEARCH__LOOK_INTERVAL_S="0.01", SKYSWEEP_MODELS__PRECISION="full")


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def recorded(folder: Path) -> None:
    """Score the videos of FOLDER, together and each alone, against its truth.geojson."""
    for case in recorded_cases(folder):
        with tempfile.TemporaryDirectory() as out:
            result = score(scan(case.videos, Path(out)), case.people, case.hard)
        click.echo(
            f"{case.name}: {result.found} of {len(case.people)} found, "
            f"{result.false_alerts} false, median error {result.median_error_m:.1f} m"
        )


@main.command()
@click.argument("photos", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--metres-per-pixel", default=0.03)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="Keeps the flights and results.")
def clutter(photos: list[Path], metres_per_pixel: float, out: Path) -> None:
    """Fly in three weathers over photos of ground, with four drawn people on each."""
    hectares, totals = 0.0, {name: np.zeros(3, int) for name in [*_WEATHERS, "together"]}
    for seed, photo in enumerate(photos):
        cases, area_ha = clutter_cases(photo, metres_per_pixel, seed, out)
        hectares += area_ha
        for case in cases:
            result = score(scan(case.videos, out / photo.stem / case.name), case.people)
            totals[case.name] += result.found, len(case.people), result.false_alerts
    for name, (found, people, false_alerts) in totals.items():
        click.echo(
            f"{name}: {found} of {people} found, {false_alerts} false in {hectares:.2f} ha "
            f"({false_alerts / hectares:.1f} a hectare)"
        )


if __name__ == "__main__":
    main()
