"""Headings, numbers and dates in CSV files, as programs export them and as spreadsheets save them again."""

import csv
import math
import re
import unicodedata
import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
from dateutil import parser as dates

from skysweep.geo.earth import FOOT_M
from skysweep.geo.pose import Column

Units = dict[str, float]
"""What to multiply a column by, for each unit that its heading may have in brackets; "" is for none."""

LENGTH: Units = {"feet": FOOT_M, "ft": FOOT_M, "meters": 1.0, "metres": 1.0, "meter": 1.0, "m": 1.0}
TIME: Units = {"millisecond": 1e-3, "milliseconds": 1e-3, "ms": 1e-3, "seconds": 1.0, "s": 1.0}
PLAIN: Units = {"": 1.0, "degrees": 1.0, "deg": 1.0}
UTC_CLOCK: Units = {"utc": 1.0}

_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_FORMATTED = re.compile(r"(?P<before>[-+(]?)(?P<size>\d+\.?\d*(e[-+]?\d+)?)(?P<after>[-)]?)(?P<unit>[a-z]*)")
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SIGNS = {"−": "-", "\N{EN DASH}": "-", " ": "", "'": "", "’": "", "°": ""}
_POINT = str.maketrans(_SIGNS | {",": ""})
_COMMA = str.maketrans(_SIGNS | {".": "", ",": "."})


def split_heading(heading: str) -> tuple[str, str]:
    """The name and the unit, in lower-case letters alone, so that `Time [ms]` and `time(ms)` are the same."""
    plain = unicodedata.normalize("NFKC", heading).lower().replace("[", "(")
    name, _, unit = re.sub(r"[^a-z(]", "", plain).partition("(")
    return name, unit


def split_header(line: str) -> tuple[str, list[tuple[str, str]]]:
    """The delimiter, and each column's name and unit."""
    delimiter = max(",;\t|", key=line.count)
    return delimiter, list(map(split_heading, next(csv.reader([line], delimiter=delimiter))))


def to_numbers(cells: tuple[str, ...], decimal_comma: bool, scale: float) -> Column:
    """The cells times `scale`. Text, such as Airdata's offer of a subscription, becomes NaN."""
    values = {}
    for cell in set(cells):
        try:  # Beside decimal commas a point groups thousands, so it must not pass as a decimal mark.
            values[cell] = float(cell.replace(".", "?").replace(",", ".") if decimal_comma else cell)
        except ValueError:
            values[cell] = _formatted_number(cell, decimal_comma, scale)
    numbers = np.array([values[cell] for cell in cells])
    return np.where(np.abs(numbers) < 1e13, numbers, np.nan) * scale


def _formatted_number(cell: str, decimal_comma: bool, scale: float) -> float:
    """Reads a number with thousands, unusual signs or a unit, which must be that of the heading."""
    text = unicodedata.normalize("NFKC", cell).lower().translate(_COMMA if decimal_comma else _POINT)
    match = _FORMATTED.fullmatch(_WORDS.get(text, text))
    if match is None or (match["unit"] and (LENGTH | TIME | PLAIN).get(match["unit"]) != scale):
        return math.nan
    return float(match["size"]) * (-1 if match["before"] in ("-", "(") or match["after"] == "-" else 1)


def to_unix_time(text: str) -> float:
    """Reads a date with a time, in UTC unless it has a zone. Raises `ValueError` for an ambiguous one."""
    if re.fullmatch(r"\d{5}[.,]\d+", text):
        return round((_SPREADSHEET_EPOCH + timedelta(float(text.replace(",", ".")))).timestamp(), 2)
    year_first, dotted = re.match(r"\d{4}", text), re.match(r"\d\d?\.\d\d?\.", text)
    orders = [False] if year_first else [True] if dotted else [False, True]
    with warnings.catch_warnings(action="ignore"):
        readings = {dates.parse(text[:64], default=_SPREADSHEET_EPOCH, dayfirst=order) for order in orders}
    if len(readings) > 1 or not 2000 <= (clock := readings.pop()).year < 2200 or ":" not in text:
        raise ValueError(text)
    return clock.replace(tzinfo=clock.tzinfo or UTC).timestamp()
