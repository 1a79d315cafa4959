import json
from dataclasses import asdict
from pathlib import Path
from typing import get_args

import click
from tqdm import tqdm

from skysweep.cli._options import path_type
from skysweep.core.errors import InputError
from skysweep.core.types import Enhancement
from skysweep.lab.simulate.weather import CONDITIONS
from skysweep.lab.training import train_extra

_ALL = ("clear", *CONDITIONS)


@click.command()
@click.argument("data", type=path_type)
@click.option("--model", type=path_type, metavar="DIR", help="Models from `skysweep export`.")
@click.option(
    "--condition",
    "conditions",
    type=click.Choice(_ALL),
    multiple=True,
    default=_ALL,
    help="Repeat it for several.",
)
@click.option("--strength", type=click.FloatRange(0, 1), help="Of the weather.  [default: heavy, 0.8 to 1]")
@click.option("--enhancement", type=click.Choice(get_args(Enhancement)), help="[default: the detector's own]")
@click.option("--rename", type=(str, str), multiple=True, metavar="OLD NEW", help="Of a class: human person.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the weather.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each condition.")
def command(
    data: Path,
    model: Path | None,
    conditions: tuple[str, ...],
    strength: float | None,
    enhancement: Enhancement | None,
    rename: tuple[tuple[str, str], ...],
    seed: int,
    as_json: bool,
) -> None:
    """Score the models on DATA, as it is and in simulated weather, with the COCO scorer.

    DATA is a COCO file, or a folder with COCO, YOLO or Pascal VOC labels.
    """
    with train_extra():
        from skysweep.lab.training.labels import class_names, read_labels
        from skysweep.lab.training.scoring import HEAVY, picture_in, score
    from skysweep.vision.ensemble import LocalEnsemble
    from skysweep.vision.scales import search_scales
    from skysweep.vision.spec import DetectorSpec

    pictures = read_labels(data)
    for picture in pictures:
        picture.names = [dict(rename).get(name, name) for name in picture.names]
    ensemble, classes = LocalEnsemble(model, enhancement=enhancement), DetectorSpec.load(model).classes
    labelled = class_names(pictures)
    if not {*labelled} & {*classes}:
        raise InputError(
            f"{data}: the labels name {', '.join(labelled) or 'nothing'}, "
            f"but the detector knows {', '.join(classes)}; --rename can match them up"
        )
    if unknown := ", ".join(name for name in labelled if name not in classes):
        click.echo(f"Counted as background, as the detector does not know them: {unknown}", err=True)
    if not as_json:
        click.echo(f"{'condition':<10}{'AP50':>8}{'AP50:95':>9}")
    strengths = HEAVY if strength is None else (strength, strength)
    for condition in dict.fromkeys(conditions):
        images = (picture_in(picture, condition, strengths, seed) for picture in pictures)
        progress = tqdm(images, condition, len(pictures), leave=False, disable=None)
        result = score(pictures, [search_scales(ensemble, image).detections for image in progress], classes)
        if as_json:
            click.echo(json.dumps({"condition": condition} | asdict(result)))
        else:
            each = "".join(f"  {name} {ap50:.3f}" for name, ap50 in result.ap50_by_class.items())
            by_class = each if len(classes) > 1 else ""
            click.echo(f"{condition:<10}{result.ap50:>8.3f}{result.ap:>9.3f}{by_class}")
