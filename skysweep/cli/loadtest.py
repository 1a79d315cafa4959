import math
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysweep.cli._options import config_option, path_type, profile_option
from skysweep.cli._shared import interrupt_on_signals, show_notices
from skysweep.core.errors import InputError

if TYPE_CHECKING:
    from skysweep.lab.loadtest.report import Report

_MAX_DRONES = 1000


class _Number(click.FloatRange):
    """A range that also refuses NaN, which click lets through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("not a number", param, ctx)
        return float(number)


@click.command()
@click.argument("video", type=path_type, required=False)
@click.option("--truth", type=path_type, metavar="FILE", help="Where VIDEO's people are, as GeoJSON points.")
@click.option("--drones", type=click.IntRange(1, _MAX_DRONES), default=4, metavar="N", help="To start with.")
@click.option(
    "--ramp",
    type=click.IntRange(0, _MAX_DRONES),
    default=0,
    metavar="N",
    help="Find the capacity: add N drones after each stage, until a stream is not held.",
)
@click.option("--duration", type=_Number(1, 86_400), default=60, metavar="S", help="Of each stage.")
@click.option("--loss", type=_Number(0, 0.9), default=0, metavar="SHARE", help="Of messages to drop.")
@click.option("--delay", type=_Number(0, 60), default=0, metavar="S", help="Of each message, ±50%.")
@click.option("--skew", type=_Number(0, 86_400), default=0, metavar="S", help="The worst error of a clock.")
@click.option(
    "--drain", type=_Number(1, 86_400), default=1800, metavar="S", help="The longest wait for the backlog."
)
@click.option("--out", type=path_type, default="loadtest", metavar="DIR", help="For report.json and .html.")
@click.option(
    "--deployed",
    is_flag=True,
    help="Fly into the `up` that runs in the data folder. It is refused if that holds a real search.",
)
@profile_option
@config_option
@click.option(
    "--data-dir",
    type=path_type,
    metavar="DIR",
    help="Where to make the scratch folder; with --deployed, the operation's own.",
)
def command(
    video: Path | None,
    truth: Path | None,
    drones: int,
    ramp: int,
    duration: float,
    loss: float,
    delay: float,
    skew: float,
    drain: float,
    out: Path,
    deployed: bool,
    config: Path | None,
    **options: object,
) -> None:
    """Replay VIDEO, or a simulated flight, as many live drones, and report how many streams were held.

    It has servers and a temporary folder of its own, so its people never reach a real search.
    Ctrl-C ends it early, with a report.
    """
    from skysweep.core.process import claim_port
    from skysweep.core.settings import load_settings
    from skysweep.lab.loadtest.fleet import LinkQuality
    from skysweep.lab.loadtest.footage import read_footage, simulated_footage
    from skysweep.lab.loadtest.page import report_page
    from skysweep.lab.loadtest.targets import deployed_target, scratch_target
    from skysweep.lab.loadtest.trial import LoadTest, Plan

    if truth and not video:
        raise InputError("--truth goes with a video of your own: the simulated flight has its own")
    settings = load_settings(config, port=claim_port(), **options)
    show_notices()
    interrupt_on_signals()
    footage = read_footage(video, truth) if video else simulated_footage(settings.cache_dir)
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()  # A folder that cannot be written fails now, not afterwards.
    click.echo(f"Replaying {footage.description}", err=True)
    parent = settings.data_dir if options["data_dir"] else settings.cache_dir
    plan = Plan(drones, duration, LinkQuality(loss, delay, skew), drain, ramp, _MAX_DRONES)
    with deployed_target(settings) if deployed else scratch_target(settings, parent) as target:
        report = LoadTest(footage, plan, target).run()
        (out / "report.json").write_text(report.model_dump_json(indent=1), encoding="utf-8")
        (out / "report.html").write_text(report_page(report), encoding="utf-8")
    _summarise(report)
    click.echo(f"The report is {click.format_filename(out / 'report.html')}")
    if report.problem:
        raise click.ClickException(f"the test ended early: {report.problem}")


def _summarise(report: "Report") -> None:
    people = report.people
    click.echo(f"Streams held: {report.streams_held}. Ground searched: {report.searched_ha:g} ha.")
    if people.people is not None:
        click.echo(f"People found: {people.found} of {people.people}. False alerts: {people.false_alerts}.")
    click.echo(
        f"Alerts with no load but not under it: {people.missed_under_load} in {people.laps} laps, "
        f"{people.missed_outright} of them with no weak incident either."
    )
    if report.cleared_after_s is None:
        click.echo("Some video had not been analysed at the end.")
    if memory := report.memory:
        total, rest = memory.total.percent, memory.without_redis.percent
        click.echo(f"Memory through the last stage: {total:+.1f}%, or {rest:+.1f}% without Redis.")
