"""Turns incidents into the marks that GPX and KML files hold."""

import cmath
import math
from collections.abc import Callable

from skysweep.geo.earth import Position, offset_to_position
from skysweep.search.exports.entries import COLOURS_RGB, TITLES, Entry, Snapshot, clock
from skysweep.search.geoxml import Mark
from skysweep.search.incidents.incident import iso_time

_SYMBOLS = {"confirmed": "Flag, Red", "assigned": "Flag, Blue", "alert": "Navaid, Amber"}


def write_waypoints(write: Callable[[str, list[Mark], str], bytes], snapshot: Snapshot) -> bytes:
    """Only open incidents are written, because a GPS unit or a phone shows every waypoint alike."""
    unlocated = [str(entry.incident.id) for entry in snapshot.open if entry.incident.place is None]
    description = (
        f"Confirmed people and unreviewed alerts at {clock(snapshot.taken_at, snapshot.zone)}. "
        f"{len(snapshot.incidents) - len(snapshot.open)} rescued, weak or dismissed incidents are left out."
    )
    if unlocated:
        description += f" With no position, and so not shown: {', '.join(unlocated)}."
    return write(snapshot.operation.name, list(map(_mark, snapshot.open)), description)


def _mark(entry: Entry) -> Mark:
    geometries: list[dict[str, object]] = []
    if place := entry.incident.place:
        geometries = [
            {"type": "Point", "coordinates": place.position.to_coordinates()},
            {"type": "Polygon", "coordinates": [_circle(place.position, place.error_m)]},
        ]
    return Mark(
        entry.name,
        geometries,
        entry.description,
        colour_rgb=COLOURS_RGB[entry.group],
        folder=TITLES[entry.group],
        symbol=_SYMBOLS[entry.group],
        time=iso_time(entry.incident.last_seen),
    )


def _circle(centre: Position, radius_m: float) -> list[list[float]]:
    points = [cmath.rect(radius_m, step * math.tau / 24) for step in [*range(24), 0]]
    return [offset_to_position(centre, point.real, point.imag).to_coordinates() for point in points]
