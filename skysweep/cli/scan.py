import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zoneinfo import ZoneInfo

import click
from tqdm import tqdm

from skysweep.cli._options import (
    config_option,
    flight_log_option,
    optics_options,
    path_type,
    profile_option,
    zone_option,
)
from skysweep.cli._shared import Failures, interrupt_on_signals, show_notices

_BAR = "{l_bar}{bar}| [{elapsed}<{remaining}]"


@click.command()
@click.argument("paths", nargs=-1, required=True, type=path_type)
@click.option("--out", required=True, type=path_type, metavar="DIR", help="For the results.")
@click.option(
    "--terrain", multiple=True, type=path_type, metavar="FILE", help="A GeoTIFF or SRTM file; repeatable."
)
@flight_log_option("--telemetry", "log", type=path_type, metavar="FILE", help="The flight's log.")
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
    """Analyse recorded videos and photos, or folders of them, as fast as possible.

    If it is stopped, the same command goes on from where it was.
    """
    from skysweep.core.files import printable
    from skysweep.core.redis_client import connect, redis_errors
    from skysweep.core.settings import load_settings
    from skysweep.footage.card import read_card
    from skysweep.footage.telemetry.cameras import choose_optics
    from skysweep.pipeline.analysis.models import open_terrain
    from skysweep.pipeline.scan.analysis import Scan, scan_method
    from skysweep.pipeline.scan.journal import open_journal
    from skysweep.pipeline.scan.results import PARTIAL, Results, scan_into
    from skysweep.search.exports.formats import all_exports
    from skysweep.search.store.operation import Operation
    from skysweep.search.store.store import Store
    from skysweep.server.startup.stack import local_servers

    show_notices()
    interrupt_on_signals()
    terrain_files = {"files": terrain} if terrain else None
    settings = load_settings(config, profile=profile, log={"backend": "redis"}, terrain=terrain_files)
    optics, failures = choose_optics(camera, focal_35mm, mount_pitch_deg), Failures()
    operation = Operation(
        name=f"Scan of {printable(paths[0].absolute().name):.100}", time_zone=time_zone or ""
    )
    open_terrain(settings)
    card = read_card(paths)
    failures.unread(card.unread)
    if not card.lengths_s:
        failures.exit()
    out.mkdir(parents=True, exist_ok=True)
    total_s = sum(length_s or 1 for length_s in card.lengths_s.values())
    with (
        _explaining_an_early_end(Results(out, PARTIAL).geojson),
        open_journal(out / ".scan", scan_method(settings)) as journal,
        tempfile.TemporaryDirectory(prefix="skysweep-scan-") as folder,
        local_servers(settings.in_scratch_folder(Path(folder)), durable=False) as stack,
        connect(stack.settings) as redis,
        redis_errors(redis),
        tqdm(total=total_s, bar_format=_BAR, mininterval=0.5) as bar,
    ):

        def advance(step_s: float) -> None:
            bar.update(min(step_s, 0.999 * total_s - bar.n))

        stack.wait_until_ready()
        store, zone = Store(redis), ZoneInfo(time_zone) if time_zone else None
        scan = Scan(stack.settings, card, journal, advance, failures, optics, log, zone)
        scan_into(out, scan, store, operation)
        incidents, bar.n = store.incidents(), total_s
    alerts = [incident for incident in incidents if incident.alert]
    unlocated = sum(incident.position is None for incident in alerts)
    click.echo(
        f"{len(alerts)} alerts ({unlocated} with no position) and {len(incidents) - len(alerts)} weaker "
        f"incidents: {click.format_filename(Results(out).geojson)}\n"
        f"The folder has {', '.join(all_exports())}.\n"
        f"To review them on the map: skysweep review {shlex.quote(click.format_filename(out))}"
    )
    failures.exit()


@contextmanager
def _explaining_an_early_end(partial: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        found = f"; what was found until then is in {partial}" * partial.exists()
        advice = f"stopped early{found}. The same command goes on from there"
        if isinstance(error, KeyboardInterrupt):
            raise click.ClickException(advice) from None
        if found:
            click.echo(f"The scan {advice}.", err=True)
        raise
