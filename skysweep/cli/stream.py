from pathlib import Path

import click
from tqdm import tqdm

from skysweep.cli._shared import Failures, config_option, data_dir_option, path_type, profile_option
from skysweep.errors import InputError


@click.command()
@click.argument("source", type=path_type)
@click.option("--drone", required=True, metavar="ID", help="The drone's name on the map.")
@click.option(
    "--speed", type=click.FloatRange(0), default=1.0, help="Times real time; 0 is as fast as it can."
)
@profile_option
@config_option
@data_dir_option
def command(source: Path, drone: str, speed: float, config: Path | None, **options: object) -> None:
    """Send a video file, and the DJI SRT beside it, to a running `skysweep up`."""
    from skysweep.pipeline.publish import publish_file
    from skysweep.services.running import find_operation
    from skysweep.settings import load_settings
    from skysweep.transport.messages import check_name
    from skysweep.video.reader import VideoFile

    try:
        check_name(drone)
    except ValueError as error:
        raise InputError(f"--drone: {error}") from error
    with VideoFile(source) as video:
        duration_s = video.duration_s
    settings, failures = find_operation(load_settings(config, **options)), Failures()
    bar_format = "{l_bar}{bar}| {n:.0f} s" if duration_s else "{n:.0f} s"
    with tqdm(total=duration_s or None, bar_format=bar_format, disable=None, leave=False) as bar:

        def show(video_time_s: float) -> None:
            bar.update(min(video_time_s, duration_s or video_time_s) - bar.n)

        publish_file(settings, source, drone, failures, speed=speed, on_progress=show)
    click.echo(f"Sent {click.format_filename(source.name)} as drone {drone}")
    failures.exit()
