"""Flight logs as Airdata exports them, and as spreadsheets save them again."""

import csv
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from dateutil import parser as dates

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.plausible import clean_track
from skysweep.footage.telemetry.record import MAX_POSES, Telemetry, open_telemetry
from skysweep.footage.telemetry.srt_layout import FOOT_M
from skysweep.geo.pose import Column, Columns

_HEADER_LINES = 50
_MAX_LINE = 2**16
_BATCH_ROWS = 4096
_ON_GROUND_M = 1.0
_CLOCK_READINGS = 5
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)

_LENGTH = {"feet": FOOT_M, "ft": FOOT_M, "meters": 1.0, "metres": 1.0, "meter": 1.0, "m": 1.0}
_TIME = {"millisecond": 1e-3, "milliseconds": 1e-3, "ms": 1e-3, "seconds": 1.0, "s": 1.0}
_PLAIN = {"": 1.0, "degrees": 1.0, "deg": 1.0}
# The first of a field's headings that the file has is read.
_HEADINGS = {
    "time": ("time_s", _TIME),
    "latitude": ("latitude", _PLAIN),
    "longitude": ("longitude", _PLAIN),
    "heightabovetakeoff": ("height_m", _LENGTH),
    "ascent": ("height_m", _LENGTH),
    "altitudeabovesealevel": ("sea_level_m", _LENGTH),
    "gimbalheading": ("yaw_deg", _PLAIN),
    "gimbalpitch": ("pitch_deg", _PLAIN),
    "gimbalroll": ("roll_deg", _PLAIN),
    "compassheading": ("aircraft_yaw_deg", _PLAIN),
    "distance": ("home_distance_m", _LENGTH),
    "isvideo": ("recording", _PLAIN),
    "datetime": ("clock", {"utc": 1.0}),
}
_FORMATTED = re.compile(r"(?P<before>[-+(]?)(?P<size>\d+\.?\d*(e[-+]?\d+)?)(?P<after>[-)]?)(?P<unit>[a-z]*)")
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SIGNS = {"−": "-", "\N{EN DASH}": "-", " ": "", "'": "", "’": "", "°": ""}
_POINT = str.maketrans(_SIGNS | {",": ""})
_COMMA = str.maketrans(_SIGNS | {".": "", ",": "."})


def read_airdata(path: Path) -> Telemetry:
    """A pose for each row, timed from the start of the log."""
    with open_telemetry(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
        lines = iter(lambda: text.readline(_MAX_LINE), "")
        try:
            delimiter, header = _header(lines, path)
            columns, clocks = _read_rows(csv.reader(lines, delimiter=delimiter), header, path)
        except csv.Error as error:
            raise InputError(f"{path}: not a readable CSV file ({error})") from error
    if not any(np.nan_to_num(columns[name]).any() for name in ("yaw_deg", "pitch_deg") if name in columns):
        for name in ("yaw_deg", "pitch_deg", "roll_deg"):  # An aircraft that logs no gimbal leaves zeros.
            columns.pop(name, None)
    hints: Columns = {name: columns.pop(name) for name in ("home_distance_m", "recording") if name in columns}
    poses, notes = clean_track(columns, hints)
    if "latitude" not in (columns := poses.to_columns()):
        raise InputError(f"{path}: no row has a time and a position")
    started_at = _started_at(clocks, notes)
    poses = poses.from_columns(columns | _takeoff(columns, hints))
    return Telemetry(poses, started_at, notes=notes, source="Airdata CSV", hints=hints)


def _header(lines: Iterator[str], path: Path) -> tuple[str, dict[str, tuple[int, float]]]:
    """The delimiter, and each field's column and unit."""
    for line in islice(lines, _HEADER_LINES):
        if "latitude" in line.lower() and "longitude" in line.lower():
            break
    else:
        raise InputError(
            f"{path}: no header with latitude and longitude; is it an Airdata CSV file in UTF-8?"
        )
    delimiter, found = max(",;\t|", key=line.count), dict[str, list[tuple[int, str]]]()
    for index, heading in enumerate(next(csv.reader([line], delimiter=delimiter))):
        plain = unicodedata.normalize("NFKC", heading).lower().replace("[", "(")
        name, _, unit = re.sub(r"[^a-z(]", "", plain).partition("(")
        found.setdefault(name, []).append((index, unit))
    header: dict[str, tuple[int, float]] = {}
    for name, (field, units) in _HEADINGS.items():
        for index, unit in found.get(name, []):
            if unit in units:
                header.setdefault(field, (index, units[unit]))
        if name in found and field not in header and units is _LENGTH:
            raise InputError(f"{path}: the column {name} needs (feet) or (meters) in its heading")
    if not header.keys() >= {"time_s", "latitude", "longitude"}:
        raise InputError(f"{path}: an Airdata log has the columns time(millisecond), latitude and longitude")
    return delimiter, header


def _read_rows(
    rows: Iterator[list[str]], header: dict[str, tuple[int, float]], path: Path
) -> tuple[Columns, list[tuple[float, str]]]:
    """The numbers, and the first few readings of the clock with their times."""
    indexes = [index for index, _ in header.values()]
    last = max(indexes)
    picked = map(itemgetter(*indexes), (row for row in rows if len(row) > last))
    batches: list[Columns] = []
    clocks: dict[str, float] = {}
    while batch := list(islice(picked, _BATCH_ROWS)):
        if len(batches) * _BATCH_ROWS >= MAX_POSES:
            raise InputError(f"{path}: more than the {MAX_POSES:,} rows that a log may have")
        cells = dict(zip(header, zip(*batch, strict=True), strict=True))
        readings = cells.pop("clock", ())
        # A latitude has no thousands, so its mark is the file's decimal mark.
        latitudes = "".join(cells["latitude"])
        comma = latitudes.count(",") > latitudes.count(".")
        batches.append({name: _numbers(cells[name], comma, header[name][1]) for name in cells})
        for time_s, reading in zip(batches[-1]["time_s"], readings, strict=False):
            if len(clocks) >= _CLOCK_READINGS:
                break
            if reading.strip() and math.isfinite(time_s):
                clocks.setdefault(reading.strip(), float(time_s))
    if not batches:
        raise InputError(f"{path}: no row follows the header")
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    columns["time_s"] = columns["time_s"].round(6)
    return columns, [(time_s, reading) for reading, time_s in clocks.items()]


def _numbers(cells: tuple[str, ...], comma: bool, scale: float) -> Column:
    """NaN for text, such as Airdata's offer of a subscription."""
    values = {}
    for cell in set(cells):
        try:  # Beside decimal commas a point groups thousands, so it must not pass as a decimal mark.
            values[cell] = float(cell.replace(".", "?").replace(",", ".") if comma else cell)
        except ValueError:
            values[cell] = _formatted_number(cell, comma, scale)
    numbers = np.array([values[cell] for cell in cells])
    return np.where(np.abs(numbers) < 1e13, numbers, np.nan) * scale


def _formatted_number(cell: str, comma: bool, scale: float) -> float:
    """With a spreadsheet's thousands, signs or unit; a unit must be the heading's."""
    text = unicodedata.normalize("NFKC", cell).lower().translate(_COMMA if comma else _POINT)
    match = _FORMATTED.fullmatch(_WORDS.get(text, text))
    if match is None or (match["unit"] and (_LENGTH | _TIME | _PLAIN).get(match["unit"]) != scale):
        return math.nan
    return float(match["size"]) * (-1 if match["before"] in ("-", "(") or match["after"] == "-" else 1)


def _started_at(clocks: list[tuple[float, str]], notes: list[str]) -> float | None:
    """The clock is rounded down, to minutes by some spreadsheets, so it is most exact just as it ticks."""
    try:
        return max((_unix_time(reading) - time_s for time_s, reading in clocks), default=None)
    except (ValueError, ArithmeticError):
        notes.append(
            f"the date {clocks[0][1]!r:.40} is ambiguous or unreadable; write it as 2024-01-31 19:56:32"
        )
        return None


def _unix_time(text: str) -> float:
    if re.fullmatch(r"\d{5}[.,]\d+", text):
        return round((_SPREADSHEET_EPOCH + timedelta(float(text.replace(",", ".")))).timestamp(), 2)
    year_first, dotted = re.match(r"\d{4}", text), re.match(r"\d\d?\.\d\d?\.", text)
    orders = [False] if year_first else [True] if dotted else [False, True]
    with warnings.catch_warnings(action="ignore"):
        readings = {dates.parse(text[:64], default=_SPREADSHEET_EPOCH, dayfirst=order) for order in orders}
    if len(readings) > 1 or not 2000 <= (clock := readings.pop()).year < 2200 or ":" not in text:
        raise ValueError(text)
    return clock.replace(tzinfo=clock.tzinfo or UTC).timestamp()


def _takeoff(columns: Columns, hints: Columns) -> Columns:
    """The first position, if the log starts on the ground at its home point."""
    first = np.flatnonzero(~np.isnan(columns["latitude"]))[0]
    if "height_m" not in columns or not abs(columns["height_m"][first]) < _ON_GROUND_M:
        return {}
    if "home_distance_m" in hints and hints["home_distance_m"][first] > 10 * _ON_GROUND_M:
        return {}
    return {
        f"takeoff_{axis}": np.full_like(columns[axis], columns[axis][first])
        for axis in ("latitude", "longitude")
    }
