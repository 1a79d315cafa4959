import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysweep.cli._options import ListingOption, detector_kinds, path_type
from skysweep.cli._shared import Failures
from skysweep.core.errors import InputError
from skysweep.vision.types import DEFAULT_MIN_SCORE

if TYPE_CHECKING:
    from skysweep.vision.finder import Result


@click.command()
@click.argument("paths", nargs=-1, required=True, type=path_type)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each picture or frame.")
@click.option(
    "--min-score", type=float, default=DEFAULT_MIN_SCORE, metavar="S", help="Leave out weaker boxes."
)
@click.option(
    "--model",
    type=path_type,
    metavar="DIR",
    help="Models from `skysweep export`.",
    cls=ListingOption,
    listing=detector_kinds,
)
@click.option("--draw", type=path_type, metavar="DIR", help="Save each picture or frame with its boxes.")
def command(
    paths: tuple[Path, ...], as_json: bool, min_score: float, model: Path | None, draw: Path | None
) -> None:
    """Find people in pictures, videos or folders. Needs no service."""
    from skysweep.footage.card import read_card
    from skysweep.footage.video.files import PICTURE_SUFFIXES
    from skysweep.vision.drawing import Drawings
    from skysweep.vision.finder import Finder

    finder, failures = Finder(model, min_score), Failures()
    card = read_card(paths)
    failures.unread(card.unread)
    files = list(card.lengths_s)
    drawings = draw and Drawings(draw, files)

    def search(path: Path) -> Iterator[tuple[int | None, "Result"]]:
        if path.suffix.lower() not in PICTURE_SUFFIXES:
            yield from enumerate(finder.detect_video(path))
        else:
            yield None, finder.detect(path)

    for path in files:
        try:
            for frame, result in search(path):
                click.echo((_json_line if as_json else _sentence)(path, frame, result))
                if drawings:
                    drawings.save(path, frame, result)
        except InputError as error:
            failures(error)
    failures.exit()


def _json_line(path: Path, frame: int | None, result: "Result") -> str:
    people = [
        {"box": [round(side, 1) for side in person.box], "score": round(person.score, 4)}
        | ({} if person.label == "person" else {"label": person.label})
        for person in result.people
    ]
    weather = {name: round(getattr(result.weather, name), 3) for name in ("fog", "dark", "snow")}
    place = {} if frame is None else {"frame": frame, "video_time_s": round(result.video_time_s or 0, 3)}
    thermal = "thermal" in result.weather.conditions
    return json.dumps({"file": str(path), **place, "weather": weather, "thermal": thermal, "people": people})


def _sentence(path: Path, frame: int | None, result: "Result") -> str:
    place = "" if frame is None else f" at {result.video_time_s:.2f} s"
    count = len(result.people)
    best = f", best {result.people[0].score:.2f}" if count else ""
    weather = " and ".join(result.weather.conditions) or "clear"
    people = "person" if count == 1 else "people"
    return f"{click.format_filename(path)}{place}: {count} {people}{best} ({weather})"
