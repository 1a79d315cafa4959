"""A position in the forms that ground teams and aircrews use."""

from functools import cache

import mgrs
import pyproj
from typing_extensions import TypedDict

from skysweep.geo.earth import Position


class Coordinates(TypedDict):
    decimal: str
    degrees_minutes: str
    utm: str
    mgrs: str


def formats(position: Position) -> Coordinates:
    """Gives each form to about a metre, on WGS 84. Near the poles, UTM gives way to UPS."""
    latitude, longitude = position
    square = mgrs.MGRS().toMGRS(latitude, longitude).strip()
    zone = square[:-12]
    return {
        "decimal": f"{latitude:.5f}, {longitude:.5f}",
        "degrees_minutes": f"{_degrees_minutes(latitude, 'NS')} {_degrees_minutes(longitude, 'EW')}",
        "utm": _utm(position, zone),
        "mgrs": f"{zone} {square[-12:-10]} {square[-10:-5]} {square[-5:]}",
    }


def _degrees_minutes(angle_deg: float, hemispheres: str) -> str:
    degrees, thousandths = divmod(round(abs(angle_deg) * 60_000), 60_000)
    return f"{degrees}°{thousandths / 1000:06.3f}'{hemispheres[angle_deg < 0]}"


def _utm(position: Position, zone: str) -> str:
    """`zone` is MGRS's, such as 33T, which knows the exceptions round Norway. It has no number in UPS."""
    code = (32700 if position.latitude < 0 else 32600) + int(zone[:-1] or 61)
    easting_m, northing_m = _projection(code).transform(position.longitude, position.latitude)
    return f"{zone} {int(easting_m)}E {int(northing_m)}N"


@cache
def _projection(code: int) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(4326, code, always_xy=True)
