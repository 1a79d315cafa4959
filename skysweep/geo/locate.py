"""From a box in a picture to a place on flat ground, and how wrong that may be."""

import math
from dataclasses import dataclass

from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, offset_to_position

RADIUS_90 = math.sqrt(-2 * math.log(0.1))
"""Standard deviations to the radius that holds 90% of a round two-dimensional error."""

MAX_RANGE_M = 500.0
_MIN_DEPRESSION_DEG = 8.0

_BODY_CENTRE_M = 0.5  # Between that of someone lying and someone standing.
_PITCH_ERROR_DEG = 1.0
_TIMING_ERROR_M = 0.7  # The distance flown while the pose lags the picture.
_HEIGHT_ERROR_M = 1.5
_UNKNOWN_SLOPE = 0.07


@dataclass(frozen=True)
class Fix:
    """A position, with standard deviations on each axis."""

    position: Position
    bias_m: float
    """The error that stays through a flight, however many looks are taken."""
    noise_m: float
    """The error that changes from one look to the next."""


def reach_m(camera: Camera) -> float:
    """How far off a position can still be given: near the horizon, a pixel is many metres."""
    return min(MAX_RANGE_M, camera.height_m / math.tan(math.radians(_MIN_DEPRESSION_DEG)))


def locate(camera: Camera, x: float, y: float, gps_error_m: float, compass_error_deg: float) -> Fix | None:
    """Where the person with their middle at pixel `x`, `y` is, or None beyond `reach_m`."""
    height_m = camera.height_m
    east_m, north_m = camera.pixel_to_ground([x, y])[0] * (1 - _BODY_CENTRE_M / height_m)
    range_m = math.hypot(east_m, north_m)
    if not range_m <= reach_m(camera):  # NaN above the horizon.
        return None
    across_m = range_m * math.radians(compass_error_deg)
    along_m = math.hypot(
        (height_m + range_m**2 / height_m) * math.radians(_PITCH_ERROR_DEG),
        math.hypot(_HEIGHT_ERROR_M, _UNKNOWN_SLOPE * range_m) * range_m / height_m,
    )
    geometry_m = max(across_m, along_m)
    return Fix(
        offset_to_position(camera.position, east_m, north_m),
        bias_m=math.hypot(gps_error_m, _TIMING_ERROR_M, geometry_m),
        noise_m=math.hypot(0.3, 0.15 * geometry_m),
    )
