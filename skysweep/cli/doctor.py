from pathlib import Path

import click

from skysweep.cli._shared import config_option, profile_option, show_notices


@click.command()
@click.option("--fetch", is_flag=True, help="Get what is missing, so that a start with no internet works.")
@profile_option
@config_option
def command(fetch: bool, profile: str | None, config: Path | None) -> None:
    """Say what is missing, and how to get it."""
    from skysweep.services.checks import run_checks
    from skysweep.settings import load_settings

    show_notices()
    settings = load_settings(config, profile=profile)
    click.echo(f"The {settings.profile} profile:")
    missing = 0
    for check in run_checks(settings, fetch):
        missing += not check.ok and not check.optional
        verdict = "ok" if check.ok else "optional" if check.optional else "MISSING"
        click.echo(f"  {verdict:<8}  {check.subject}: {check.detail}")
    if settings.profile == "embedded":
        click.echo("`skysweep doctor --profile fleet` checks Kafka and Triton too.")
    if missing:
        raise click.exceptions.Exit(1)
