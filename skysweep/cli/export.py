from pathlib import Path

import click

from skysweep.cli._options import path_type
from skysweep.lab.training import train_extra


@click.command()
@click.argument("runs", nargs=-1, required=True, type=path_type)
@click.option("--out", type=path_type, required=True, help="The model folder to write, for use with --model.")
@click.option(
    "--calibrate", "data", type=path_type, help="The training data: fits scores on the pictures kept aside."
)
@click.option("--recipe", type=path_type, help="The recipe that the detector trained by, if it had one.")
def command(runs: tuple[Path, ...], out: Path, data: Path | None, recipe: Path | None) -> None:
    """Turn the RUNS of `skysweep train` into a model folder. The shipped models stand in for any it lacks."""
    with train_extra():
        from skysweep.lab.training.calibration import calibrate
        from skysweep.lab.training.corpus import load_corpus
        from skysweep.lab.training.packaging import export_run
        from skysweep.lab.training.recipe import Recipe, read_recipe

    exported = [export_run(run, out) for run in runs]
    click.echo(f"Wrote the {' and the '.join(exported)} to {out}.")
    if data:
        if not (out / "detector.onnx").is_file():
            raise click.UsageError(f"--calibrate needs a detector, and {out} has none")
        pictures = load_corpus(data, read_recipe(recipe) if recipe else Recipe()).calibration
        calibrate(out, pictures)
        click.echo(f"Calibrated the scores on {len(pictures)} pictures.")
    elif {"detector", "verifier"} & {*exported}:
        click.echo("Scores are not probabilities until you export with --calibrate DATA.")
