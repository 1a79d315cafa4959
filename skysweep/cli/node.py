import subprocess
import sys
import time
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import click
import platformdirs

from skysweep.cli._options import combined, config_option, path_type
from skysweep.cli._shared import until_interrupted
from skysweep.core.errors import InputError, ServiceError

_DETACH_TIMEOUT_S = 180

_folder_option = click.option(
    "--folder",
    type=path_type,
    default=lambda: platformdirs.user_state_path("skysweep") / "node",
    callback=lambda _context, _parameter, path: path.expanduser().absolute(),
    metavar="DIR",
    help="For the node's log and certificate.  [default: ~/.local/state/skysweep/node]",
)
_node_options = combined(
    click.option(
        "--cpus",
        type=click.IntRange(0, 1024),
        metavar="N",
        help="How many ingest actors it may run.  [default: one a core]",
    ),
    click.option("--triton", is_flag=True, help="Offer to run Triton, as a node with a GPU should."),
    click.option(
        "--detach", is_flag=True, help="Run in the background, in place of any node in the same folder."
    ),
    _folder_option,
    config_option,
)


@click.group()
def command() -> None:
    """Make this machine part of a cluster. `ray up` runs these for you."""


@command.command()
@click.option(
    "--address",
    type=IPv4Address,
    default="127.0.0.1",
    metavar="IP",
    help="This machine's address, as the other nodes reach it.",
)
@click.option("--port", type=click.IntRange(1, 65535), default=6380, metavar="N", help="For nodes to join.")
@click.option("--autoscaling-config", type=path_type, metavar="FILE", help="The file that `ray up` leaves.")
@_node_options
def head(address: IPv4Address, port: int, autoscaling_config: Path | None, **options: Any) -> None:
    """Start the cluster's head, and make its token if there is none."""
    if address.is_unspecified or address.is_multicast:
        raise InputError("--address: must be one address of this machine")
    if autoscaling_config is not None:
        autoscaling_config = autoscaling_config.expanduser().resolve(strict=True)
    _run(host=str(address), port=port, autoscaling_config=autoscaling_config, **options)


@command.command()
@click.argument("head_address", metavar="HEAD:PORT")
@_node_options
def join(head_address: str, **options: Any) -> None:
    """Join a head, and again whenever it returns. This machine needs a copy of its token."""
    from skysweep.core.membership import local_address_towards, resolved

    address = resolved(head_address)
    _run(host=local_address_towards(address), head=address, **options)


@command.command()
@_folder_option
def stop(folder: Path) -> None:
    """Stop this machine's node, and no other Ray."""
    from skysweep.server.cluster.node import stop_node

    click.echo("Stopped." if stop_node(folder) else f"No node is running in {folder}")


def _run(config: Path | None, folder: Path, cpus: int | None, detach: bool, **plan: Any) -> None:
    from skysweep.core.settings import available_cores, load_settings
    from skysweep.server.cluster.node import NodePlan, run_node

    node = NodePlan(cpus=available_cores() if cpus is None else cpus, ray=load_settings(config).ray, **plan)
    address = node.head or f"{node.host}:{node.port}"
    ready = f"The node is running: others join with `skysweep node join {address}`"
    if detach:
        _run_detached(folder)
        click.echo(ready)
        return
    with until_interrupted():
        run_node(node, folder, lambda: click.echo(ready))


def _run_detached(folder: Path) -> None:
    from skysweep.core.process import error_line
    from skysweep.server.cluster.node import READY, stop_node

    stop_node(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / READY).unlink(missing_ok=True)
    again = [sys.executable, "-P", "-m", "skysweep", *(word for word in sys.argv[1:] if word != "--detach")]
    log, deadline = folder / "node.log", time.monotonic() + _DETACH_TIMEOUT_S
    with log.open("w") as output:
        process = subprocess.Popen(
            again, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    while not (folder / READY).exists():
        if process.poll() is not None or time.monotonic() > deadline:
            process.terminate()
            raise ServiceError(error_line(log.read_text()).removeprefix("Error: "))
        time.sleep(0.1)
