import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysweep.cli._options import combined, path_type
from skysweep.core.errors import InputError
from skysweep.lab.training import train_extra
from skysweep.lab.training.enhancers.command import command as enhancer
from skysweep.lab.training.rtdetr import PRETRAINED, VARIANTS

if TYPE_CHECKING:
    from skysweep.lab.training.corpus import Corpus
    from skysweep.lab.training.detector import TrainingRun
    from skysweep.lab.training.recipe import Recipe

_SHARED_OPTIONS = (
    click.argument("data", type=path_type, required=False),
    click.option("--data", "named_data", type=path_type, help="The same as DATA."),
    click.option(
        "--out", type=path_type, required=True, help="The run's folder, for its checkpoint and plot."
    ),
    click.option(
        "--recipe", type=path_type, help="Sources within DATA, and settings. Without it DATA is one set."
    ),
    click.option(
        "--minutes", type=click.FloatRange(0, min_open=True), default=30.0, help="The time to train."
    ),
    click.option("--resume", is_flag=True, help="Go on with the run in --out; its minutes count."),
    click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto"),
    click.option(
        "--workers", type=click.IntRange(0), help="Processes that make samples.  [default: by device]"
    ),
)


def _shared_options(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def with_data(data: Path | None, named_data: Path | None, **options: Any) -> None:
        if (data is None) == (named_data is None):
            raise click.UsageError("name the data once, as DATA or with --data")
        function(data or named_data, **options)

    return combined(*_SHARED_OPTIONS)(with_data)


@click.group()
def command() -> None:
    """Train a model on your own pictures; `skysweep export` then makes it usable."""


command.add_command(enhancer)


@command.command()
@_shared_options
@click.option("--start", default="shipped", help="shipped, imagenet, or the folder of an exported detector.")
def detector(data: Path, start: str, **options: Any) -> None:
    """Train the detector on DATA: a COCO file, or a folder with COCO, YOLO or Pascal VOC labels."""
    with train_extra():
        from skysweep.lab.training.detector import detector_weights, train_detector

    weights = None if start == "imagenet" else detector_weights(start)
    train_detector(data, *_prepare(data, **options), weights)
    _say_done(options["out"])


@command.command()
@_shared_options
def predictor(data: Path, **options: Any) -> None:
    """Train the weather predictor on the clear pictures that --recipe lists within DATA."""
    with train_extra():
        from skysweep.lab.training.predictor import train_predictor

    train_predictor(*_prepare(data, **options))
    _say_done(options["out"])


@command.command()
@_shared_options
@click.option(
    "--detector", "proposer", default="shipped", help="shipped, or the folder of an exported detector."
)
def verifier(data: Path, proposer: str, **options: Any) -> None:
    """Train the second-stage check on the candidates that a detector finds in DATA."""
    with train_extra():
        from skysweep.lab.training.detector import detector_weights
        from skysweep.lab.training.verifier import train_verifier

    weights = detector_weights(proposer)
    train_verifier(data, *_prepare(data, **options), weights)
    _say_done(options["out"])


@command.command()
@_shared_options
@click.option("--detector", "proposer", type=path_type, help="An exported detector.  [default: the shipped]")
def opinion(data: Path, proposer: Path | None, **options: Any) -> None:
    """Train the default second opinion's head on the candidates that a detector finds in DATA."""
    with train_extra():
        from skysweep.lab.training.opinion import train_opinion

    count = train_opinion(data, *_prepare(data, **options), proposer)
    click.echo(f"Fitted to {count} candidates. Next: set models.second_opinion to {options['out']}")


@command.command()
@_shared_options
def postures(data: Path, **options: Any) -> None:
    """Train the classifier behind actions, on boxes in DATA that are labelled by action or posture."""
    with train_extra():
        from skysweep.lab.training.postures import train_postures

    train_postures(data, *_prepare(data, **options))
    _say_done(options["out"])


@command.command()
@_shared_options
@click.option("--variant", type=click.Choice(list(VARIANTS)), default="plain")
@click.option(
    "--start",
    help=f"An RT-DETR on huggingface.co or in a folder, imagenet or random.  [default: {PRETRAINED}]",
)
@click.option(
    "--teacher", type=path_type, help="For pl, a plain run. Without it, half the minutes train one."
)
def rtdetr(data: Path, variant: str, start: str | None, teacher: Path | None, **options: Any) -> None:
    """Train a weather-aware RT-DETR on DATA. The run's folder then works with --model."""
    with train_extra():
        from skysweep.lab.training.calibration import calibrate
        from skysweep.lab.training.packaging import export_run
        from skysweep.lab.training.rtdetr.train import train_rtdetr, validation_loss

    corpus, recipe, run = _prepare(data, **options)
    network = train_rtdetr(data, corpus, recipe, run, variant, start, teacher, click.echo)
    if corpus.calibration:
        click.echo(f"Validation loss: {validation_loss(network, corpus, recipe):.3f}")
    export_run(run.folder, run.folder)
    try:
        calibrate(run.folder, corpus.calibration)
    except InputError as error:
        click.echo(f"Scores are not probabilities, so do not fly with them: {error}")
    click.echo(f"The losses are plotted in {run.folder / 'losses.png'}. Next: --model {run.folder}")


def _prepare(
    data: Path, out: Path, recipe: Path | None, minutes: float, resume: bool, device: str, workers: int | None
) -> tuple["Corpus", "Recipe", "TrainingRun"]:
    from skysweep.lab.training.corpus import load_corpus
    from skysweep.lab.training.detector import TrainingRun
    from skysweep.lab.training.loop import pick_device
    from skysweep.lab.training.recipe import Recipe, read_recipe

    chosen = pick_device(device)
    if workers is None:
        workers = min(16, (os.cpu_count() or 1) - 1) if chosen.type == "cuda" else 0
    settings = read_recipe(recipe) if recipe else Recipe()
    corpus = load_corpus(data, settings)
    count, kept = sum(map(len, corpus.training.values())), len(corpus.calibration)
    click.echo(f"Training on {count} pictures on {chosen}; {kept} more are kept to calibrate on.")
    return corpus, settings, TrainingRun(out, minutes, chosen, workers, resume)


def _say_done(out: Path) -> None:
    click.echo(f"The losses are plotted in {out / 'losses.png'}. Next: skysweep export {out} --out MODEL_DIR")
