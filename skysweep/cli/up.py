import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysweep.cli._options import path_type, server_options
from skysweep.cli._shared import show_qr_code, until_interrupted, watch

if TYPE_CHECKING:
    from skysweep.core.settings import Settings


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
    "--lan", is_flag=True, help="Open the map, by TLS, and the drones' inputs to the local network."
)
@click.option(
    "--lan-address",
    metavar="IP",
    help="This machine's address there. Without --lan, only the drones' inputs listen on it.",
)
def command(
    config: Path | None, terrain: tuple[Path, ...], lan: bool, lan_address: str | None, **options: object
) -> None:
    """Start the pipeline, the API and the map. Ctrl-C stops them all."""
    from skysweep.core.settings import load_settings
    from skysweep.server.access.links import sign_in_link
    from skysweep.server.startup.up import run_operation

    settings = load_settings(
        config,
        terrain={"files": [file.absolute() for file in terrain]} if terrain else None,
        sources=None if lan_address is None else {"address": lan_address},
        web={"lan": True} if lan else None,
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
            _show_state(stack.settings)
            watch(stack)


def _show_state(settings: "Settings") -> None:
    from skysweep.core.redis_client import connect, redis_errors
    from skysweep.search.store.store import Store
    from skysweep.server.access.links import sign_in_link
    from skysweep.server.access.tls import certificate_for
    from skysweep.server.access.tokens import Tokens

    with connect(settings) as redis, redis_errors(redis):
        store = Store(redis)
        if settings.web.lan:
            link = sign_in_link(settings, Tokens(store, settings).shared_viewer())
            click.echo(f"\nOn the network, to view only: {link}")
            show_qr_code(link)
            click.echo(f"The certificate's SHA-256 fingerprint: {certificate_for(settings).fingerprint}")
            click.echo("To let someone make changes: skysweep tokens add NAME --role coordinator")
        if store.operation.is_closed():
            click.echo("The operation is closed: nothing is analysed until `skysweep operation reopen`.")
