"""The figures in docs/reference/models.md: `python -m benchmarks.accuracy --help`."""

import time
from pathlib import Path
from statistics import mean, median
from typing import get_args

import click
import cv2
import numpy as np

from skysweep.core.types import Enhancement, Precision
from skysweep.footage.video.files import read_picture
from skysweep.lab.simulate.weather import CONDITIONS
from skysweep.lab.training.calibration import verdicts
from skysweep.lab.training.corpus import to_picture
from skysweep.lab.training.labels import find_pictures, read_labels
from skysweep.lab.training.scoring import CLEAR, picture_in, score
from skysweep.vision.ensemble import LocalEnsemble
from skysweep.vision.predictor import Predictor
from skysweep.vision.runtime import Processor
from skysweep.vision.scales import search_scales

PERSON = ("person",)
TOWN_SETS = ("campus", "street", "city")
LABELLED_SETS = (*TOWN_SETS, "wilderness", "real_fog", "thermal")
TRUE_WEATHER = {"real_fog": ["fog"], "real_night": ["dark"], "thermal": ["thermal"]}

val_argument = click.argument("val", type=click.Path(exists=True, file_okay=False, path_type=Path))
model_option = click.option("--model", type=click.Path(path_type=Path))


@click.group()
def main() -> None:
    """VAL is the folder that holds the validation sets. Everything runs on one thread."""
    cv2.setNumThreads(1)


@main.command()
@val_argument
@model_option
@click.option("--precision", type=click.Choice(get_args(Precision)), default="auto")
def sets(val: Path, model: Path | None, precision: Precision) -> None:
    """AP50 on each labelled set, and how often boxes of each score are right."""
    ensemble, scores, truths = LocalEnsemble(model, threads=1, precision=precision), [], []
    for name in LABELLED_SETS:
        pictures = read_labels(val / name)
        found = [search_scales(ensemble, read_picture(picture.path)).detections for picture in pictures]
        click.echo(f"{name}: {score(pictures, found, PERSON).ap50:.3f}")
        for picture, detections in zip(pictures, found, strict=True):
            labels = to_picture(picture, PERSON)
            scores.append(detections.scores)
            truths.append(verdicts(detections.boxes, labels.boxes, labels.classes))
    bands, truth = (np.concatenate(scores) * 5).astype(int).clip(max=4), np.concatenate(truths)
    for band in np.unique(bands):
        right = truth[bands == band]
        scored = f"scores {band / 5:.1f} to {(band + 1) / 5:.1f}"
        click.echo(f"{scored}: {np.nanmean(right):.0%} of {len(right)} right")


@main.command()
@val_argument
@model_option
@click.option("--enhancement", type=click.Choice(get_args(Enhancement)))
def weather(val: Path, model: Path | None, enhancement: Enhancement | None) -> None:
    """A row of the table: mean AP50 over the three town sets in each heavy condition, and the cost."""
    ensemble = LocalEnsemble(model, threads=1, enhancement=enhancement)
    towns = [read_labels(val / name) for name in TOWN_SETS]
    ap50, costs_ms = {}, {}
    for condition in (CLEAR, *CONDITIONS):
        each = []
        for pictures in towns:
            found = [search_scales(ensemble, picture_in(one, condition)).detections for one in pictures]
            each.append(score(pictures, found, PERSON).ap50)
        ap50[condition] = mean(each)
        times_ms = []
        for picture in towns[1]:
            frame = np.asarray(cv2.resize(picture_in(picture, condition), (1024, 576)), np.uint8)
            started = time.process_time()
            ensemble.analyse(frame)
            times_ms.append(1000 * (time.process_time() - started))
        costs_ms[condition], share = median(times_ms), ap50[condition] / ap50[CLEAR]
        click.echo(f"{condition}: {ap50[condition]:.3f} ({share:.0%}), {costs_ms[condition]:.0f} ms")
    kept = mean(ap50[condition] for condition in CONDITIONS) / ap50[CLEAR]
    cost_ms = mean(costs_ms[condition] for condition in CONDITIONS)
    click.echo(f"kept {kept:.0%}; {cost_ms:.0f} ms in bad weather")


@main.command()
@val_argument
@model_option
def predictor(val: Path, model: Path | None) -> None:
    """How many pictures of each set get exactly the right conditions."""
    predict = Predictor(model, engine=Processor(1))
    for folder in sorted(filter(Path.is_dir, val.iterdir())):
        answers = [predict(read_picture(path)).conditions for path in find_pictures(folder)]
        click.echo(f"{folder.name}: {answers.count(TRUE_WEATHER.get(folder.name, []))} of {len(answers)}")


if __name__ == "__main__":
    main()
