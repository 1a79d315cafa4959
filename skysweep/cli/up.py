import shlex
from pathlib import Path

import click

from skysweep.cli._shared import path_type, server_options, until_interrupted, watch


@click.command()
@server_options
@click.option(
    "--terrain",
    multiple=True,
    type=path_type,
    metavar="FILE",
    help="Ground heights, as GeoTIFF or SRTM. Give it again for more files.",
)
@click.option(
    "--lan-address",
    metavar="IP",
    help="This machine's address on the drones' network, where their inputs listen.  [default: 127.0.0.1]",
)
def command(
    config: Path | None, terrain: tuple[Path, ...], lan_address: str | None, **options: object
) -> None:
    """Start the pipeline, the API and the map. Ctrl-C stops them all."""
    from skysweep.services.operation import run_operation, sign_in_link
    from skysweep.settings import load_settings

    settings = load_settings(
        config,
        terrain={"files": [file.absolute() for file in terrain]} if terrain else None,
        sources=None if lan_address is None else {"address": lan_address},
        **options,
    )
    with until_interrupted():
        click.echo(f"Starting the {settings.profile} profile in {settings.data_dir}")
        with run_operation(settings) as stack:
            folder = (
                f" --data-dir {shlex.quote(str(settings.data_dir))}" if options["data_dir"] or config else ""
            )
            click.echo(f"Skysweep is ready. Open the map: {sign_in_link(stack.settings)}")
            click.echo(f"Add a live drone: skysweep drones add NAME{folder}")
            click.echo(f"Send a recording: skysweep stream VIDEO --drone NAME{folder}")
            watch(stack)
