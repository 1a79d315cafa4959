"""Short distances on the WGS 84 ellipsoid, good to centimetres over a few hundred metres."""

import math
from typing import NamedTuple

_SEMI_MAJOR_AXIS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.694_379_990_14e-3

FOOT_M = 0.3048
MAX_LATITUDE_DEG = 85.0
"""The Redis geo-index ends at ±85.05°."""


class Position(NamedTuple):
    """Degrees north and east."""

    latitude: float
    longitude: float

    def to_coordinates(self) -> list[float]:
        """In GeoJSON's order, longitude first, to a centimetre."""
        return [round(self.longitude, 7), round(self.latitude, 7)]


def wrap_deg(angle_deg: float) -> float:
    """The same direction, from −180 up to 180."""
    return (angle_deg + 180.0) % 360.0 - 180.0


def metres_per_degree(latitude: float) -> tuple[float, float]:
    """The length of a degree east, and of one north."""
    curvature = 1.0 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    prime_vertical_m = math.radians(_SEMI_MAJOR_AXIS_M) / math.sqrt(curvature)
    east_m = prime_vertical_m * math.cos(math.radians(latitude))
    return east_m, prime_vertical_m * (1.0 - _ECCENTRICITY_SQUARED) / curvature


def offset_to_position(origin: Position, east_m: float, north_m: float) -> Position:
    per_east, per_north = metres_per_degree(origin.latitude)
    latitude, longitude = origin.latitude + north_m / per_north, origin.longitude + east_m / per_east
    return Position(float(latitude), wrap_deg(float(longitude)))


def position_to_offset(origin: Position, position: Position) -> tuple[float, float]:
    """Metres east and north from `origin`, the short way round the 180th meridian."""
    per_east, per_north = metres_per_degree(origin.latitude)
    return (
        wrap_deg(position.longitude - origin.longitude) * per_east,
        (position.latitude - origin.latitude) * per_north,
    )


def distance_m(first: Position, second: Position) -> float:
    """The distance between two nearby positions."""
    return math.hypot(*position_to_offset(first, second))
