from itertools import chain
from pathlib import Path

import click

from skysweep.cli._options import operation_options, path_type
from skysweep.cli._shared import show_notices


@click.command()
@click.option("--fetch", is_flag=True, help="Get what is missing, so that a start with no internet works.")
@click.option(
    "--area",
    multiple=True,
    type=path_type,
    metavar="FILE",
    help="Ground that the maps and terrain must cover, as GeoJSON, KML, KMZ or GPX.",
)
@click.option("--map", "maps", multiple=True, type=path_type, metavar="FILE", help="As for `up`.")
@click.option("--terrain", multiple=True, type=path_type, metavar="FILE", help="As for `up`.")
@operation_options
def command(
    fetch: bool,
    area: tuple[Path, ...],
    maps: tuple[Path, ...],
    terrain: tuple[Path, ...],
    config: Path | None,
    **options: object,
) -> None:
    """Test that a person can be found, and say what is missing and how to get it."""
    try:
        from skysweep.core.settings import load_settings
        from skysweep.lab.doctor.area_checks import areas_in_files, check_areas, running_search
        from skysweep.lab.doctor.checks import run_checks
    except ImportError as error:
        cause = " ".join(str(error).split())
        raise click.ClickException(f"a library cannot be loaded ({cause}): install Skysweep again") from error

    show_notices()
    settings = load_settings(config, **options)
    files, areas = running_search(settings)
    areas = areas_in_files(area) + areas
    files |= {key: list(map(str, given)) for key, given in [("maps", maps), ("terrain", terrain)] if given}
    settings = load_settings(config, **options, **{key: {"files": each} for key, each in files.items()})
    click.echo(f"The {settings.profile} profile:")
    failures = 0
    for check in chain(run_checks(settings, fetch), check_areas(settings, areas)):
        failures += not check.ok and not check.optional
        verdict = "ok" if check.ok else "optional" if check.optional else check.failure
        click.echo(f"  {verdict:<8}  {check.subject}: {check.detail}")
    if settings.profile == "embedded":
        click.echo("`skysweep doctor --profile fleet` checks Kafka and Triton too.")
    if failures:
        raise click.exceptions.Exit(1)
