"""A row of the table in docs/reference/measurements.md: AP50 in each weather, and the cost, on one thread.

VAL is the folder of validation sets. Pictures are searched at one scale, as frames with telemetry are.
"""

import time
from pathlib import Path
from statistics import mean

import click
import cv2
import numpy as np

from benchmarks.accuracy import PERSON, model_option, val_argument
from skysweep.lab.training.labels import Labelled, read_labels
from skysweep.lab.training.scoring import CLEAR, HEAVY, picture_in, score
from skysweep.vision.ensemble import LocalEnsemble
from skysweep.vision.scales import analyse_at

_WEATHERS = {
    "clear": (CLEAR, HEAVY),
    "low fog": ("fog", (0.2, 0.4)),
    "mid fog": ("fog", (0.5, 0.7)),
    "high fog": ("fog", HEAVY),
    "dark": ("dark", HEAVY),
    "snow": ("snow", HEAVY),
}
_REAL_FOG_SCALE = 0.5


@click.command(help=__doc__)
@val_argument
@model_option
@click.option("--set", "sets", multiple=True, default=["campus", "street"], help="To add weather to.")
def main(val: Path, model: Path | None, sets: list[str]) -> None:
    cv2.setNumThreads(1)
    ensemble = LocalEnsemble(model, threads=1)

    def ap50(pictures: list[Labelled], weather: str, scale: float = 1.0) -> float:
        images = (picture_in(each, *_WEATHERS[weather]) for each in pictures)
        return score(pictures, [analyse_at(ensemble, each, scale).detections for each in images], PERSON).ap50

    towns = [read_labels(val / name) for name in sets]
    row = {weather: f"{mean(ap50(each, weather) for each in towns):.3f}" for weather in _WEATHERS}
    row["real_fog"] = f"{ap50(read_labels(val / 'real_fog'), 'clear', _REAL_FOG_SCALE):.3f}"
    frame, costs_s = np.asarray(cv2.resize(picture_in(towns[-1][0], CLEAR), (1024, 576)), np.uint8), []
    for _ in range(6):
        started_s = time.process_time()
        ensemble.analyse(frame)
        costs_s.append(time.process_time() - started_s)
    row["cost"] = f"{1000 * min(costs_s):.0f} ms"
    click.echo(f"| {' | '.join(row)} |\n| {' | '.join(row.values())} |")


if __name__ == "__main__":
    main()
