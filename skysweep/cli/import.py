# ruff: noqa: N999  (a command's module has its name)
from contextlib import closing
from pathlib import Path

import click
from tqdm import tqdm

from skysweep.cli._options import (
    drone_option,
    flight_log_option,
    operation_options,
    optics_options,
    path_type,
    zone_option,
)
from skysweep.cli._shared import Failures, show_notices
from skysweep.core.errors import InputError


@click.command()
@click.argument("paths", nargs=-1, required=True, type=path_type, metavar="PATH...")
@drone_option
@flight_log_option("--telemetry", type=path_type, metavar="FILE", help="A flight log that covers the videos.")
@optics_options
@zone_option
@operation_options
def command(
    paths: tuple[Path, ...],
    drone: str,
    telemetry: Path | None,
    camera: str | None,
    focal_35mm: float | None,
    mount_pitch_deg: float | None,
    time_zone: str | None,
    config: Path | None,
    **options: object,
) -> None:
    """Send a memory card's videos and photos to a running `skysweep up`, all as one drone.

    A file that is sent again is analysed again only if it has better telemetry, or its analysis had a hole.
    """
    from skysweep.core.files import require_content
    from skysweep.core.running import find_operation
    from skysweep.core.settings import load_settings
    from skysweep.footage.card import Unread, read_card
    from skysweep.footage.telemetry.cameras import choose_optics
    from skysweep.footage.transport.backends import open_log
    from skysweep.footage.transport.chunking import unread_message
    from skysweep.footage.transport.messages import encode
    from skysweep.sources.importing import AlreadyAnalysedError, Importer

    show_notices()
    settings, optics = load_settings(config, **options), choose_optics(camera, focal_35mm, mount_pitch_deg)
    if telemetry is not None:
        require_content(telemetry)
    card, failures, sent, known = read_card(paths), Failures(), 0, 0
    failures.unread(card.unread)
    importer = Importer(settings, drone, failures, optics, telemetry, time_zone)
    sizes = {file: file.stat().st_size for file in card.lengths_s}
    with (
        closing(open_log(find_operation(settings)).writer()) as writer,
        tqdm(total=sum(sizes.values()), unit="B", unit_scale=True, disable=None, leave=False) as bar,
    ):
        for unread in (each for each in card.unread if each.is_footage):
            writer.append(drone, encode(unread_message(drone, unread)))
        for file, size in sizes.items():
            end, has_frames = bar.n + size, False
            try:
                for chunk in importer.chunks(file):
                    writer.append(drone, message := encode(chunk))
                    bar.update(min(len(message), end - bar.n))
                    has_frames |= bool(chunk.packets)
            except AlreadyAnalysedError as notice:
                known += 1
                tqdm.write(click.format_filename(str(notice)))
            except (InputError, OSError) as error:
                failures.unread([unread := Unread.because(file, error)])
                writer.append(drone, encode(unread_message(drone, unread)))
            sent += has_frames
            bar.update(end - bar.n)
    total = len(sizes) + sum(each.is_footage and not each.has_twin for each in card.unread)
    click.echo(f"Sent {sent} of {total} files as drone {drone}" + f"; {known} already analysed" * bool(known))
    failures.exit()
