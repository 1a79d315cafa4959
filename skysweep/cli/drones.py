import json
import time
from typing import Any
from urllib.parse import quote

import click

from skysweep.cli._options import checked_drone, operation_options, optics_options, reply_option
from skysweep.cli._shared import call
from skysweep.core.errors import ServiceError

_START_TIMEOUT_S = 120
_TITLES = {"rtmp": "Push RTMP to", "srt": "or SRT to", "dji_pilot": "In DJI Pilot 2, open"}

_drone_argument = click.argument("drone", metavar="ID", callback=checked_drone)


@click.group()
def command() -> None:
    """Add, list, pause and remove the live drones of a running `skysweep up`."""


@command.command()
@_drone_argument
@click.option(
    "--video",
    default="push",
    metavar="SOURCE",
    help="rtsp://, rtmp://, srt://, udp://:PORT, or `push` to get an address to push to.",
)
@click.option("--telemetry", metavar="SOURCE", help="`dji`, or MAVLink at udp://:PORT or tcp://HOST:PORT.")
@click.option(
    "--lens", type=click.Choice(["wide", "zoom", "thermal"]), help="With `dji`, the lens that is streamed."
)
@optics_options
@operation_options
def add(drone: str, **options: Any) -> None:
    """Register a drone, and say where its controller should send."""
    names = "video", "telemetry", "lens", "camera", "focal_35mm", "mount_pitch_deg"
    fields = {name: options.pop(name) for name in names}
    added = call(options, "POST", "drones", {"id": drone, **fields})
    click.echo(f"Added drone {drone}")
    _show_addresses(added["addresses"])
    deadline, source = time.monotonic() + _START_TIMEOUT_S, added["source"]
    while not source["started"] and not source["error"] and time.monotonic() < deadline:
        source = _look_again(drone, options)["source"]
    if source["error"] or not source["started"]:
        cause = source["error"] or "see logs/sources.log in the data folder"
        raise ServiceError(f"drone {drone} is registered, but cannot be received yet: {cause}")
    # Look once more, because a port that is in use shows only after the start.
    click.echo("\n".join(_describe(_look_again(drone, options))))


@command.command("list")
@reply_option
@operation_options
def list_drones(as_json: bool, **options: Any) -> None:
    """Show every drone, and what is wrong with its links."""
    drones = call(options, "GET", "drones")
    if as_json:
        click.echo(json.dumps(drones))
    elif not drones:
        click.echo("No drones yet: `skysweep drones add ID` adds one.")
    else:
        click.echo("\n".join(line for drone in drones for line in _describe(drone)))


@command.command()
@_drone_argument
@operation_options
def addresses(drone: str, **options: Any) -> None:
    """Show again where a drone's controller should send."""
    found = call(options, "GET", f"{_route(drone)}/addresses")
    _show_addresses(found)
    if not found:
        click.echo(f"Drone {drone} has no address to push to or sign in at.")


@command.command()
@_drone_argument
@operation_options
def pause(drone: str, **options: Any) -> None:
    """Stop taking a drone's video and poses."""
    call(options, "POST", f"{_route(drone)}/pause")
    click.echo(f"Paused drone {drone}")


@command.command()
@_drone_argument
@operation_options
def resume(drone: str, **options: Any) -> None:
    """Take a paused drone's video and poses again."""
    call(options, "POST", f"{_route(drone)}/resume")
    click.echo(f"Resumed drone {drone}")


@command.command()
@_drone_argument
@operation_options
def remove(drone: str, **options: Any) -> None:
    """Stop a drone's links and revoke its key. What it found and searched stays."""
    call(options, "DELETE", _route(drone))
    click.echo(f"Removed drone {drone}")


def _look_again(drone: str, options: dict[str, Any]) -> Any:
    time.sleep(0.5)
    for each in call(options, "GET", "drones"):
        if each["id"] == drone and each["source"]:
            return each
    raise ServiceError(f"drone {drone} has been removed meanwhile")


def _route(drone: str) -> str:
    return f"drones/{quote(drone, safe='')}"


def _show_addresses(found: dict[str, str]) -> None:
    for name, address in found.items():
        click.echo(f"  {_TITLES[name]:<21}{address}")
    if any("://127." in address for address in found.values()):
        click.echo("Only this machine can reach these. For a controller, start `up` with --lan.")


def _describe(drone: dict[str, Any]) -> list[str]:
    lines = [f"{drone['id']}: {drone['state']}, {drone['frames_analysed']} frames analysed"]
    if (source := drone["source"]) is None:
        return lines
    for link in filter(source.get, ("video", "telemetry")):
        idle = "paused" if drone["state"] == "paused" else None if source["started"] else "not started"
        lines.append(f"  {link} {source[link]}: {idle or source[f'{link}_problem'] or 'receiving'}")
    if source["error"]:
        lines.append(f"  {source['error']}")
    if source["spooled_mb"] >= 1 or source["dropped_messages"]:
        lines.append(
            f"  {source['spooled_mb']} MB wait for the log; {source['dropped_messages']} messages lost"
        )
    return lines
