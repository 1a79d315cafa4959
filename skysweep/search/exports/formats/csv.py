"""Every incident as a row of a spreadsheet, the most urgent first."""

import csv
import io
import itertools
import re

from skysweep.search.exports.entries import Entry, Snapshot, local_time
from skysweep.search.exports.formats import Export
from skysweep.search.geoxml import legible
from skysweep.search.incidents.feature import to_feature

# In much of Europe, Excel also starts a new cell after a semicolon, whatever the quotes say.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])")


_COLUMNS = (
    "id verdict status reason team alert confidence latitude longitude error_m degrees_minutes utm mgrs "
    "first_seen last_seen drones sightings source video_time_s by_hand simulated caveats notes "
    "action second_opinion other_positions"
)


def write(snapshot: Snapshot) -> bytes:
    """The byte order mark tells Excel that the file is UTF-8."""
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
    feature = to_feature(entry.incident)
    properties = feature["properties"]
    longitude, latitude = feature["geometry"]["coordinates"] if feature["geometry"] else (None, None)
    return {
        **(properties["best"] or {}),
        **properties,
        **(entry.coordinates or {}),
        "first_seen": local_time(properties["first_seen"], entry.zone).isoformat(),
        "last_seen": local_time(properties["last_seen"], entry.zone).isoformat(),
        "verdict": entry.verdict,
        "latitude": latitude,
        "longitude": longitude,
        "drones": ", ".join(properties["drones"]),
        "caveats": " | ".join(properties["caveats"]),
        "other_positions": " | ".join(entry.other_positions),
        "notes": " | ".join(entry.notes),
        "second_opinion": opinion["verdict"] if (opinion := properties["second_opinion"]) else None,
    }


def _as_text(cell: str) -> str:
    """Put the cell on one line, with an apostrophe before whatever a spreadsheet would run as a formula."""
    return _FORMULA.sub(r"\1'", legible(" ".join(cell.split())))


EXPORT = Export("incidents.csv", "text/csv", "CSV, for spreadsheets", write, 50)
