"""Options that several commands share."""

import zoneinfo
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from skysweep.core.errors import InputError

F = TypeVar("F", bound=Callable[..., object])


def combined(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that adds all the options, in the order that help shows them."""

    def add_all(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


class ListingOption(click.Option):
    """Ends its help with `listing()`. That imports every plug-in, so it is called only when help is shown."""

    def __init__(self, *declarations: Any, listing: Callable[[], str], **settings: Any) -> None:
        super().__init__(*declarations, **settings)
        self._listing = listing

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        record = super().get_help_record(ctx)
        return record and (record[0], f"{record[1]} {self._listing()}")


def _flight_logs() -> str:
    from skysweep.footage.telemetry.formats import formats_of_kind, titles_of

    return f"A log is {titles_of(formats_of_kind(is_log=True))}."


def detector_kinds() -> str:
    from skysweep.vision.detectors import all_kinds

    return f"Kinds of detector: {'; '.join(f'{name}, {kind.title}' for name, kind in all_kinds().items())}."


def _checked_zone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise InputError(f"--time-zone: {name!r} is not an IANA name, such as Europe/Zagreb")
    return name


def checked_drone(_context: click.Context, parameter: click.Parameter, drone: str) -> str:
    from skysweep.footage.transport.messages import check_name

    try:
        return check_name(drone)
    except ValueError as error:
        raise InputError(f"{parameter.opts[0]}: {error}") from error


path_type = click.Path(path_type=Path, readable=False)

config_option = click.option("--config", type=path_type, metavar="FILE", help="A YAML file of settings.")
profile_option = click.option(
    "--profile", type=click.Choice(["embedded", "fleet"]), help="[default: embedded]"
)
data_dir_option = click.option("--data-dir", type=path_type, metavar="DIR", help="The operation's folder.")
port_option = click.option("--port", type=int, metavar="N", help="Of the map and API.  [default: 8080]")
zone_option = click.option(
    "--time-zone",
    metavar="ZONE",
    callback=lambda _context, _parameter, name: name and _checked_zone(name),
    help="Where the drones fly, such as Europe/Zagreb: for their clocks, and for reports.",
)
map_option = click.option(
    "--map",
    "maps",
    multiple=True,
    type=path_type,
    metavar="FILE",
    callback=lambda _context, _parameter, files: {"files": list(files)} if files else None,
    help="A base map, as MBTiles or PMTiles. Give it again for more.",
)
drone_option = click.option(
    "--drone", required=True, metavar="ID", callback=checked_drone, help="The drone's name on the map."
)
reply_option = click.option("--json", "as_json", is_flag=True, help="Print the API's reply.")
flight_log_option = partial(click.option, cls=ListingOption, listing=_flight_logs)

server_options = combined(profile_option, config_option, port_option, data_dir_option, map_option)
operation_options = combined(profile_option, config_option, data_dir_option)
"""They say which running operation is meant."""
optics_options = combined(
    click.option("--camera", metavar="NAME", help="A camera from the table of common drones."),
    click.option("--focal-35mm", type=float, metavar="MM", help="The 35 mm equivalent focal length."),
    click.option(
        "--mount-pitch-deg",
        type=float,
        metavar="DEG",
        help="Of a camera with no gimbal; -90 is straight down.",
    ),
)
"""They give what the telemetry does not say about the camera."""
