from pathlib import Path
from typing import TYPE_CHECKING

import click
from tqdm import tqdm

from skysweep.cli._options import (
    drone_option,
    flight_log_option,
    operation_options,
    optics_options,
    zone_option,
)
from skysweep.cli._shared import Failures, interrupt_on_signals, show_notices, until_interrupted
from skysweep.core.errors import InputError

if TYPE_CHECKING:
    from skysweep.core.settings import Settings
    from skysweep.geo.optics import Optics
    from skysweep.sources.importing import Importer


@click.command()
@click.argument("source")
@drone_option
@flight_log_option(
    "--telemetry",
    metavar="SOURCE",
    help="For live video, MAVLink at udp://:PORT or tcp://HOST:PORT; for a file, a flight log.",
)
@optics_options
@zone_option
@click.option(
    "--speed",
    type=click.FloatRange(0),
    default=1.0,
    help="For a file, times real time; 0 is as fast as it can.",
)
@click.option("--wait", is_flag=True, help="Keep trying if the source or Skysweep is not there at the start.")
@operation_options
def command(
    source: str,
    drone: str,
    telemetry: str | None,
    camera: str | None,
    focal_35mm: float | None,
    mount_pitch_deg: float | None,
    time_zone: str | None,
    speed: float,
    wait: bool,
    config: Path | None,
    **options: object,
) -> None:
    """Send live video or a file to a running `skysweep up`.

    SOURCE is a file, or rtsp://, rtmp://, srt:// or udp://:PORT for MPEG-TS. A dropped source is tried
    again, and video waits on disk while Skysweep is out of reach.
    """
    from skysweep.core.settings import load_settings
    from skysweep.footage.telemetry.cameras import choose_optics
    from skysweep.sources.addresses import is_url
    from skysweep.sources.importing import Importer

    settings, optics = load_settings(config, **options), choose_optics(camera, focal_35mm, mount_pitch_deg)
    if is_url(source):
        _send_live(settings, source, drone, telemetry, optics, wait)
    elif telemetry is not None and is_url(telemetry):
        raise InputError("--telemetry: a file takes a flight log; a MAVLink address goes with live video")
    else:
        log, failures = Path(telemetry) if telemetry else None, Failures()
        _send_file(Importer(settings, drone, failures, optics, log, time_zone), Path(source), speed, wait)
        failures.exit()


def _send_live(
    settings: "Settings", url: str, drone: str, telemetry: str | None, optics: "Optics | None", wait: bool
) -> None:
    from skysweep.sources.addresses import parse_mavlink, parse_video
    from skysweep.sources.streaming import open_outbox, stream_live

    video, mavlink = parse_video(url), None if telemetry is None else parse_mavlink(telemetry)
    with until_interrupted(), open_outbox(settings, drone, wait) as outbox:
        stream_live(settings, outbox, video, mavlink, optics, wait)


def _send_file(importer: "Importer", path: Path, speed: float, wait: bool) -> None:
    from skysweep.core.files import require_content
    from skysweep.footage.card import duration_s
    from skysweep.footage.transport.publish import paced
    from skysweep.sources.importing import AlreadyAnalysedError
    from skysweep.sources.streaming import open_outbox

    total_s = duration_s(path)
    if importer.log is not None:
        require_content(importer.log)
    show_notices()
    interrupt_on_signals()
    bar_format = "{l_bar}{bar}| {n:.0f} s" if total_s else "{n:.0f} s"
    with (
        open_outbox(importer.settings, importer.drone, wait) as outbox,
        tqdm(total=total_s or None, bar_format=bar_format, disable=None, leave=False) as bar,
    ):
        try:
            for video_time_s, chunk in paced(importer.chunks(path), speed):
                outbox.put(chunk, can_wait=True)
                bar.update(min(video_time_s, total_s or video_time_s) - bar.n)
            outcome = f"Sent {path.name} as drone {importer.drone}"
        except AlreadyAnalysedError as notice:
            outcome = str(notice)
        outbox.drain()
    click.echo(click.format_filename(outcome))
