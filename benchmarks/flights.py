"""People found and false alerts, by `skysweep scan` with its defaults."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from skysweep.loadtest.scoring import read_truth, score
from skysweep.simulate.flight import Flight, write_flight
from skysweep.simulate.scene import Scene, scatter_people
from skysweep.video.files import read_picture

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


def scan(videos: list[Path], out: Path) -> dict[str, Any]:
    subprocess.run(
        [sys.executable, "-m", "skysweep", "scan", *videos, "--out", out], check=True, capture_output=True
    )
    incidents: dict[str, Any] = json.loads((out / "incidents.geojson").read_bytes())
    return incidents


@click.group(help=__doc__)
@click.option("--every-frame", is_flag=True, help="The reference: every frame, at full precision.")
def main(every_frame: bool) -> None:
    if every_frame:
        os.environ.update(SKYSWEEP_SEARCH__LOOK_INTERVAL_S="0.01", SKYSWEEP_MODELS__PRECISION="full")


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def recorded(folder: Path) -> None:
    """Score the videos of FOLDER, together and each alone, against its truth.geojson."""
    videos, (people, hard) = sorted(folder.glob("*.mp4")), read_truth(folder / "truth.geojson")
    for chosen in [videos, *([video] for video in videos)]:
        with tempfile.TemporaryDirectory() as out:
            result = score(scan(chosen, Path(out)), people, hard)
        click.echo(
            f"{' + '.join(video.stem for video in chosen)}: {result.found} of {len(people)} found, "
            f"{result.false_alerts} false, median error {result.median_error_m:.1f} m"
        )


@main.command()
@click.argument("photos", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--metres-per-pixel", default=0.03)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="Keeps the flights and results.")
def clutter(photos: list[Path], metres_per_pixel: float, out: Path) -> None:
    """Fly in three weathers over photos of empty ground, with four drawn people on each."""
    hectares, totals = 0.0, {name: [0, 0] for name in [*_WEATHERS, "together"]}
    for seed, photo in enumerate(photos):
        ground = read_picture(photo)[: round(_SWATH_M / metres_per_pixel)]
        north_m, east_m = (side * metres_per_pixel for side in ground.shape[:2])
        hectares += east_m * north_m / 1e4
        people = scatter_people(4, (0.9 * east_m, 0.8 * north_m), seed)
        scene, folder = Scene(ground, metres_per_pixel, people, seed=seed), out / photo.stem
        videos = {name: folder / f"{name}.mp4" for name in _WEATHERS}
        for name, flight in _WEATHERS.items():
            if not videos[name].exists():
                write_flight(scene, replace(flight, duration_s=east_m / 5 + 4, seed=seed), videos[name])
        for name, total in totals.items():
            result = score(
                scan([videos[name]] if name in videos else [*videos.values()], folder / name), scene.positions
            )
            total[:] = total[0] + result.found, total[1] + result.false_alerts
    for name, (found, false_alerts) in totals.items():
        click.echo(
            f"{name}: {found} of {4 * len(photos)} found, {false_alerts} false in {hectares:.2f} ha "
            f"({false_alerts / hectares:.1f} a hectare)"
        )


if __name__ == "__main__":
    main()
