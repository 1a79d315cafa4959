# ruff: noqa: N999  (a command's module has its name)
from contextlib import closing
from pathlib import Path

import click
from tqdm import tqdm

from skysweep.cli._shared import Failures, path_type
from skysweep.cli._sources import drone_option, operation_options, optics_options
from skysweep.errors import InputError


@click.command()
@click.argument("paths", nargs=-1, required=True, type=path_type, metavar="PATH...")
@drone_option
@click.option("--telemetry", type=path_type, metavar="FILE", help="A flight log that covers the videos.")
@optics_options
@operation_options
def command(
    paths: tuple[Path, ...],
    drone: str,
    telemetry: Path | None,
    camera: str | None,
    focal_35mm: float | None,
    mount_pitch_deg: float | None,
    config: Path | None,
    **options: object,
) -> None:
    """Send a memory card's videos and photos to a running `skysweep up`, all as one drone.

    Sending a file again as the same drone counts nobody twice.
    """
    from skysweep.pipeline.backends import open_log
    from skysweep.services.running import find_operation
    from skysweep.settings import load_settings
    from skysweep.sources.optics import choose_optics
    from skysweep.transport.chunking import read_file
    from skysweep.transport.messages import encode
    from skysweep.video.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, find_files, require_content

    settings, optics = load_settings(config, **options), choose_optics(camera, focal_35mm, mount_pitch_deg)
    if telemetry is not None:
        require_content(telemetry)
    failures, sent = Failures(), 0
    files = list(find_files(paths, VIDEO_SUFFIXES | PICTURE_SUFFIXES, failures))
    sizes = [file.stat().st_size if file.is_file() else 0 for file in files]
    with (
        closing(open_log(find_operation(settings)).writer()) as writer,
        tqdm(total=sum(sizes), unit="B", unit_scale=True, disable=None, leave=False) as bar,
    ):
        for file, size in zip(files, sizes, strict=True):
            end, has_frames = bar.n + size, False
            try:
                for chunk in read_file(file, drone, failures, optics=optics, log=telemetry):
                    writer.append(drone, message := encode(chunk))
                    bar.update(min(len(message), end - bar.n))
                    has_frames |= bool(chunk.packets)
            except InputError as error:
                failures(error)
            except OSError as error:
                failures(InputError(f"{file}: {error.strerror}"))
            sent += has_frames
            bar.update(end - bar.n)
    click.echo(f"Sent {sent} of {len(files)} files as drone {drone}")
    failures.exit()
