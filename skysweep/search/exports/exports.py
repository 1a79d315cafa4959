"""An operation's incidents as files for other tools and other people."""

import cmath
import csv
import io
import itertools
import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec

from skysweep.geo.earth import Position, offset_to_position
from skysweep.search.exports.entries import COLOURS_RGB, TITLES, Entry, Snapshot, clock, local_time
from skysweep.search.exports.geoxml import GPX_TYPE, KML_TYPE, Mark, gpx, kml, legible
from skysweep.search.exports.report import report
from skysweep.search.incidents.incident import feature_collection, iso_time, picture_url
from skysweep.search.incidents.records import encode

FORMAT_VERSION = 1

_SYMBOLS = {"confirmed": "Flag, Red", "assigned": "Flag, Blue", "alert": "Navaid, Amber"}

# After a semicolon too, where much of Europe's Excel starts a new cell whatever the quotes say.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")


def geojson(snapshot: Snapshot, picture_link: Callable[[int], str] = picture_url) -> bytes:
    """Every incident, as the API gives it."""
    collection = {**feature_collection(snapshot.incidents, picture_link), "format_version": FORMAT_VERSION}
    return msgspec.json.format(encode(collection), indent=1) + b"\n"


def _for_navigation(write: Callable[[str, list[Mark], str], bytes], snapshot: Snapshot) -> bytes:
    """Only those to walk to: a GPS unit or a phone shows any waypoint alike, whatever its folder."""
    unlocated = [str(entry.incident.id) for entry in snapshot.open if entry.incident.place is None]
    description = (
        f"Confirmed people and unreviewed alerts at {clock(snapshot.taken_at, snapshot.zone)}. "
        f"{len(snapshot.incidents) - len(snapshot.open)} rescued, weak or dismissed incidents are left out."
        + f" With no position, and so not shown: {', '.join(unlocated)}."
        * bool(unlocated)
    )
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


_COLUMNS = (
    "id verdict status reason team alert confidence latitude longitude error_m degrees_minutes utm mgrs "
    "first_seen last_seen drones sightings source video_time_s by_hand simulated caveats notes "
    "action second_opinion other_positions"
)


def spreadsheet(snapshot: Snapshot) -> bytes:
    """Every incident, the most urgent first. The byte order mark tells Excel that it is UTF-8."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS.split(), extrasaction="ignore")
    writer.writeheader()
    for entry in itertools.chain(*snapshot.groups.values()):
        row = _row(entry)
        writer.writerow(
            {name: _as_text(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
        )
    return text.getvalue().encode("utf-8-sig")


def _row(entry: Entry) -> dict[str, object]:
    feature = entry.incident.to_feature()
    properties = feature["properties"]
    longitude, latitude = feature["geometry"]["coordinates"] if feature["geometry"] else (None, None)
    return {
        **(properties["best"] or {}),
        **properties,
        **(entry.coordinates or {}),
        **{
            name: local_time(properties[name], entry.zone).isoformat() for name in ("first_seen", "last_seen")
        },
        "verdict": entry.verdict,
        "latitude": latitude,
        "longitude": longitude,
        "drones": ", ".join(properties["drones"]),
        "caveats": " | ".join(properties["caveats"]),
        "other_positions": " | ".join(entry.other_positions),
        "notes": " | ".join(entry.notes),
        "second_opinion": (properties["second_opinion"] or {}).get("verdict"),
    }


def _as_text(cell: str) -> str:
    """On one line, with an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", legible(" ".join(cell.split())))


class Export(NamedTuple):
    media_type: str
    write: Callable[[Snapshot], bytes]


EXPORTS = {
    "incidents.geojson": Export("application/geo+json", geojson),
    "incidents.gpx": Export(GPX_TYPE, partial(_for_navigation, gpx)),
    "incidents.kml": Export(KML_TYPE, partial(_for_navigation, kml)),
    "incidents.csv": Export("text/csv", spreadsheet),
    "report.html": Export("text/html", report),
}
