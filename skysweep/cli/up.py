import shlex
from pathlib import Path

import click

from skysweep.cli._shared import server_options, until_interrupted, watch


@click.command()
@server_options
def command(config: Path | None, **options: object) -> None:
    """Start the pipeline, the API and the map. Ctrl-C stops them all."""
    from skysweep.services.operation import run_operation, sign_in_link
    from skysweep.settings import load_settings

    settings = load_settings(config, **options)
    with until_interrupted():
        click.echo(f"Starting the {settings.profile} profile in {settings.data_dir}", err=True)
        with run_operation(settings) as stack:
            folder = (
                f" --data-dir {shlex.quote(str(settings.data_dir))}" if options["data_dir"] or config else ""
            )
            click.echo(f"Skysweep is ready. Open the map: {sign_in_link(stack.settings)}")
            click.echo(f"Add a drone: skysweep stream VIDEO --drone NAME{folder}")
            watch(stack)
