"""Options that the commands which send or add a drone share."""

from pathlib import Path
from typing import Any

import click

from skysweep.cli._shared import F, config_option, data_dir_option, profile_option
from skysweep.core.errors import InputError


def checked_drone(_context: click.Context, parameter: click.Parameter, drone: str) -> str:
    from skysweep.footage.transport.messages import check_name

    try:
        return check_name(drone)
    except ValueError as error:
        raise InputError(f"{parameter.opts[0]}: {error}") from error


drone_option = click.option(
    "--drone", required=True, metavar="ID", callback=checked_drone, help="The drone's name on the map."
)


def operation_options(command: F) -> F:
    """Adds the options that say which running operation is meant."""
    return profile_option(config_option(data_dir_option(command)))


def optics_options(command: F) -> F:
    """Adds the options for what the telemetry does not say about the camera."""
    camera = click.option("--camera", metavar="NAME", help="A camera from the table of common drones.")
    focal = click.option("--focal-35mm", type=float, metavar="MM", help="The 35 mm equivalent focal length.")
    pitch = click.option(
        "--mount-pitch-deg",
        type=float,
        metavar="DEG",
        help="Of a camera with no gimbal; -90 is straight down.",
    )
    return camera(focal(pitch(command)))


def call(method: str, route: str, body: object = None, *, config: Path | None, **options: object) -> Any:
    """Call the API of the operation that `operation_options` name."""
    from skysweep.core.settings import load_settings
    from skysweep.server.client import call_api

    return call_api(load_settings(config, **options), method, route, body)
