from pathlib import Path

import click
from tqdm import tqdm

from skysweep.core.errors import InputError
from skysweep.lab.simulate.weather import CONDITIONS


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="Gets a folder a condition.",
)
@click.option(
    "--condition",
    "conditions",
    type=click.Choice(CONDITIONS),
    multiple=True,
    help="Repeatable.  [default: all]",
)
@click.option(
    "--strength",
    type=click.FloatRange(0, 1),
    help="0.8 and above is heavy.  [default: from 0.3 to 1, drawn for each file]",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same weather.")
def command(source: Path, out: Path, conditions: tuple[str, ...], strength: float | None, seed: int) -> None:
    """Put fog, darkness and snow on a picture, a video, a folder or a labelled set.

    Labels (COCO, YOLO or Pascal VOC) and SRT files are carried over, so each copy is ready to use.
    """
    from skysweep.lab.simulate.copies import Copy, list_sources

    failed: set[Path] = set()

    def report(file: Path, error: InputError | OSError) -> None:
        failed.add(file)
        with tqdm.external_write_mode():
            click.echo(f"Error: {error}", err=True)

    root, files = list_sources(source, lambda error: report(Path(error.filename), error))
    names = dict.fromkeys(conditions or CONDITIONS)
    copies = [Copy(root, out / name, name, strength, seed) for name in names]
    inputs = [source.resolve(), *(file.resolve() for file in files)]
    for folder in (copy.out.resolve() for copy in copies):
        if folder.is_relative_to(inputs[0]) or any(path.is_relative_to(folder) for path in inputs):
            raise InputError(f"{folder} overlaps {source}: choose another --out")

    written: dict[Path, Path] = {}
    for file in tqdm(files, unit="file", disable=None, leave=False):
        try:
            for copy in copies:
                if (other := written.setdefault(copy.target(file), file)) != file:
                    raise InputError(f"{file}: its copy would replace that of {other}")
                copy.write(file)
        except (InputError, OSError) as error:
            report(file, error)
    done = len(set(files) - failed)
    click.echo(f"Wrote {done} of {len(files)} files to {', '.join(str(copy.out) for copy in copies)}")
    if failed:
        raise SystemExit(1)
