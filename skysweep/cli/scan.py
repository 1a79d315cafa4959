import shlex
import tempfile
from collections.abc import Sequence
from functools import partial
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
    zone_option,
)
from skysweep.cli._sources import optics_options
from skysweep.errors import InputError, SkysweepError

_BAR = "{l_bar}{bar}| [{elapsed}<{remaining}]"


@click.command()
@click.argument("paths", nargs=-1, required=True, type=path_type)
@click.option("--out", required=True, type=path_type, metavar="DIR", help="For the results.")
@click.option(
    "--terrain", multiple=True, type=path_type, metavar="FILE", help="A GeoTIFF or SRTM file; repeatable."
)
@click.option(
    "--telemetry", "log", type=path_type, metavar="FILE", help="An Airdata CSV or a .tlog of the flight."
)
@optics_options
@zone_option
@profile_option
@config_option
def command(
    paths: tuple[Path, ...],
    out: Path,
    terrain: tuple[Path, ...],
    log: Path | None,
    camera: str | None,
    focal_35mm: float | None,
    mount_pitch_deg: float | None,
    time_zone: str | None,
    profile: str | None,
    config: Path | None,
) -> None:
    """Analyse recorded videos and photos, or folders of them, as fast as possible."""
    from skysweep.examine.service import open_examiner
    from skysweep.incidents.store import Store
    from skysweep.pipeline.results import scan_operation, write_results
    from skysweep.pipeline.scan import Scan
    from skysweep.pipeline.tools import open_terrain
    from skysweep.services.redis_client import connect, redis_errors
    from skysweep.services.stack import local_servers
    from skysweep.settings import available_cores, load_settings
    from skysweep.sources.optics import choose_optics

    show_notices()
    interrupt_on_signals()
    terrain_files = {"files": terrain} if terrain else None
    settings = load_settings(config, profile=profile, log={"backend": "redis"}, terrain=terrain_files)
    optics, failures = choose_optics(camera, focal_35mm, mount_pitch_deg), Failures()
    operation = scan_operation(paths[0], time_zone)
    open_terrain(settings)
    if not (lengths_s := _footage(paths, failures)):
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
        examiner = open_examiner(store, stack.settings, available_cores())
        write = partial(write_results, store, stack.settings, operation, list(lengths_s), out)
        total_s = max(sum(lengths_s.values()), 1)
        try:
            with tqdm(total=total_s, bar_format=_BAR, mininterval=0.5) as bar:

                def advance(step_s: float) -> None:
                    bar.update(min(step_s, 0.999 * total_s - bar.n))

                Scan(stack.settings, advance, failures, optics, log).run(list(lengths_s), store)
                try:
                    examiner.finish()
                except SkysweepError as error:  # The incidents are worth more than their verdicts.
                    failures(InputError(f"not every candidate was examined: {error}"))
                bar.n = total_s
        except KeyboardInterrupt:
            write(infix=".partial")
            raise click.ClickException(
                f"stopped early; what was found until then is in {out / 'incidents.partial.geojson'}"
            ) from None
        incidents = write()
    alerts = [incident for incident in incidents if incident.alert]
    unlocated = sum(incident.position is None for incident in alerts)
    click.echo(
        f"{len(alerts)} alerts ({unlocated} with no position) and {len(incidents) - len(alerts)} weaker "
        f"incidents: {click.format_filename(out / 'incidents.geojson')}\n"
        f"Beside it are report.html, and GPX, KML and CSV files. To review them on the map: "
        f"skysweep review {shlex.quote(click.format_filename(out))}"
    )
    failures.exit()


def _footage(paths: Sequence[Path], failures: Failures) -> dict[Path, float]:
    """Each file that opens, and its length in seconds; a photo counts as one."""
    from skysweep.pipeline.publish import duration_s
    from skysweep.video.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, find_files

    lengths_s = {}
    # A shell pattern such as `DJI_*` names each video's SRT too.
    named = [path for path in paths if path.suffix.lower() != ".srt"] or paths
    for path in find_files(named, VIDEO_SUFFIXES | PICTURE_SUFFIXES, failures):
        try:
            if path.suffix.lower() not in PICTURE_SUFFIXES:
                lengths_s[path] = duration_s(path)
            elif not _is_earlier_result(path):
                lengths_s[path] = duration_s(path) or 1.0
        except InputError as error:
            failures(error)
    return lengths_s


def _is_earlier_result(picture: Path) -> bool:
    return picture.parent.name == "pictures" and any(picture.parent.parent.glob("incidents*.geojson"))
