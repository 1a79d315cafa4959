from pathlib import Path

import click

from skysweep.cli._options import config_option, path_type
from skysweep.lab.training import train_extra
from skysweep.vision.types import OPINION_BACKBONE


@click.command()
@click.argument("name", default=OPINION_BACKBONE)
@click.option("--out", type=path_type, metavar="DIR", help="The folder to write.  [default: in the cache]")
@click.option("--tile-px", type=click.IntRange(128, 2048), default=224, help="The side that a detector sees.")
@config_option
def command(name: str, out: Path | None, tile_px: int, config: Path | None) -> None:
    """Fetch a heavy model, for second opinions, from huggingface.co or a folder.

    NAME is facebook/dinov2-small unless given, or a DETR-family detector such as facebook/detr-resnet-50.
    """
    with train_extra():
        from skysweep.lab.training.foreign import export_foreign
        from skysweep.lab.training.hub import load_config
        from skysweep.lab.training.opinion import export_opinion
    from skysweep.core.settings import load_settings
    from skysweep.core.settings.models import FETCHED_OPINION

    default = load_settings(config).cache_dir / FETCHED_OPINION
    if load_config(name).model_type == "dinov2":
        export_opinion(folder := out or default, name)
    else:
        export_foreign(name, folder := out or default.with_name(Path(name).resolve().name), tile_px)
    if folder == default:
        click.echo(f"Wrote {folder}. From their next start, `up` and `scan` ask it for a second opinion.")
    else:
        click.echo(f"Wrote {folder}. To use it, set models.second_opinion to that folder.")
