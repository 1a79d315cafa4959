import tempfile
from pathlib import Path

import click
from tqdm import tqdm

from skysweep.cli._shared import (
    Failures,
    config_option,
    interrupt_on_signals,
    path_type,
    profile_option,
    show_notices,
)
from skysweep.errors import InputError


@click.command()
@click.argument("paths", nargs=-1, required=True, type=path_type)
@click.option(
    "--out", required=True, type=path_type, metavar="DIR", help="For incidents.geojson and pictures."
)
@profile_option
@config_option
def command(paths: tuple[Path, ...], out: Path, profile: str | None, config: Path | None) -> None:
    """Analyse recorded videos, or folders of them, as fast as possible. Each file is one drone."""
    from skysweep.incidents.store import Store
    from skysweep.pipeline.results import write_results
    from skysweep.pipeline.scan import Scan
    from skysweep.services.redis_client import connect, redis_errors
    from skysweep.services.stack import local_servers
    from skysweep.settings import load_settings
    from skysweep.video.files import VIDEO_SUFFIXES, find_files
    from skysweep.video.reader import VideoFile

    show_notices()
    interrupt_on_signals()
    settings, failures = load_settings(config, profile=profile, log={"backend": "redis"}), Failures()
    videos, footage_s = [], []
    # A shell pattern such as `DJI_*` names each video's SRT too.
    named = [path for path in paths if path.suffix.lower() != ".srt"] or paths
    for path in find_files(named, VIDEO_SUFFIXES, failures):
        try:
            with VideoFile(path) as video:
                videos.append(path)
                footage_s.append(video.duration_s)
        except InputError as error:
            failures(error)
    if not videos:
        failures.exit()
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()  # Better refused now than after an hour's work.
    with (
        tempfile.TemporaryDirectory(prefix="skysweep-scan-") as folder,
        local_servers(settings.in_scratch_folder(Path(folder)), durable=False) as stack,
        connect(stack.settings) as redis,
        redis_errors(redis),
    ):
        stack.wait_until_ready()
        store = Store(redis)
        bar_format = "{l_bar}{bar}| {n:.0f} of {total:.0f} s of video [{elapsed}<{remaining}]"
        total_s = max(sum(footage_s), 1)
        try:
            with tqdm(total=total_s, bar_format=bar_format, mininterval=0.5) as bar:
                Scan(stack.settings, lambda step_s: bar.update(min(step_s, total_s - bar.n)), failures).run(
                    videos, store
                )
        except KeyboardInterrupt:
            kept = write_results(store, out / "incidents.partial.geojson")
            raise click.ClickException(
                f"stopped early; {len(kept)} incidents are in incidents.partial.geojson"
            ) from None
        incidents = write_results(store, out / "incidents.geojson")
    alerts = [incident for incident in incidents if incident.alert]
    unlocated = sum(incident.position is None for incident in alerts)
    click.echo(
        f"{len(alerts)} alerts ({unlocated} with no position) and {len(incidents) - len(alerts)} weaker incidents: "
        f"{click.format_filename(out / 'incidents.geojson')}"
    )
    failures.exit()
