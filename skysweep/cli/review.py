from pathlib import Path

import click

from skysweep.cli._options import checked_drone, config_option, map_option, path_type, port_option
from skysweep.cli._shared import until_interrupted, watch


@click.command()
@click.argument("path", type=path_type)
@click.option("--name", default="Review", callback=checked_drone, help="What histories call you.")
@port_option
@map_option
@config_option
def command(path: Path, name: str, config: Path | None, **options: object) -> None:
    """Open an archive, or the folder that `scan` wrote, on the map. Verdicts go into its files."""
    from skysweep.core.settings import load_settings
    from skysweep.server.reviewing import reviewing

    with until_interrupted(), reviewing(load_settings(config, **options), path, name) as (stack, link):
        click.echo(f"Skysweep is ready. Open the map: {link}")
        click.echo("Ctrl-C saves the verdicts and stops.")
        watch(stack)
