"""`skysweep train enhancer`."""

from pathlib import Path
from typing import Any

import click

from skysweep.lab.training import train_extra
from skysweep.vision.enhancers import LEARNED, SIZE_MULTIPLE_PX


@click.command("enhancer")
@click.argument("name", type=click.Choice(LEARNED))
@click.argument(
    "folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Receives the run and the model; `--model` takes this folder.",
)
@click.option("--size", type=click.Choice(["live", "published"]), default="live", help="Of the network.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10.0, help="How long to train.")
@click.option("--batch-size", type=click.IntRange(1), default=16, help="Crops a step.")
@click.option("--crop-px", type=click.IntRange(32), default=256, help="The side of a crop.")
@click.option("--workers", type=click.IntRange(0), default=0, help="Processes that make the weather.")
@click.option("--device", default="auto", help="cpu, cuda or cuda:N.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--resume", is_flag=True, help="Carry on with the run in --out.")
def command(name: str, folders: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Train an enhancer on the clear pictures in FOLDERS; they need no labels.

    dark is Zero-DCE, fog is FFA-Net and snow is the Deep Detail Network. unified is distilled from those
    three, so train them into the same --out first.
    """
    if options["crop_px"] % SIZE_MULTIPLE_PX:
        raise click.BadParameter(f"must be a multiple of {SIZE_MULTIPLE_PX}", param_hint="--crop-px")
    with train_extra():
        from skysweep.lab.training.enhancers.train import Options, train_enhancer

    click.echo(train_enhancer(name, folders, out, Options(**options)))
