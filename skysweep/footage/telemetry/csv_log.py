"""Reads a flight log in CSV, given the headings of its columns."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import numpy as np

from skysweep.core.errors import InputError
from skysweep.footage.telemetry import spreadsheet
from skysweep.footage.telemetry.plausible import clean_track
from skysweep.footage.telemetry.record import MAX_POSES, Telemetry, TelemetryFormat, open_telemetry, too_many
from skysweep.geo.pose import Column, Columns, Pose

_HEADER_LINES = 50
_MAX_LINE = 2**16
_BATCH_ROWS = 4096
_ON_GROUND_M = 1.0
_CLOCK_READINGS = 5
_BAD_DATE = "the date {!r:.40} is ambiguous or unreadable; write it as 2024-01-31 19:56:32"
_HINTS = "home_distance_m", "recording"

Headings = dict[str, tuple[str, spreadsheet.Units]]
_Header = dict[str, tuple[int, float]]
"""Each field's column, and what to multiply it by."""


def csv_format(maker: str, headings: Headings) -> TelemetryFormat:
    """The format of the CSV logs that `maker` writes, which is recognised by its headings.

    Args:
        headings: For each heading as the file has it, the field that it fills and the units that it may have.
            A field is one of `Pose`, or `home_distance_m`, `recording` (1 while video is recorded) or `clock`
            (a date with a time). `latitude`, `longitude` and either `time_s` or `clock` are required.
            Of several headings for one field, the first that the file has is read.
    """
    fields = {field for field, _ in headings.values()}
    required = "time_s" if "time_s" in fields else "clock", "latitude", "longitude"
    if wrong := (fields - {*Pose._fields, *_HINTS, "clock"}) | (set(required) - fields):
        raise ValueError(f"the headings of {maker} have an unknown field, or lack a required one: {wrong}")
    for heading, (_, units) in headings.items():
        if spreadsheet.split_heading(heading)[1] not in units:
            raise ValueError(f"the heading {heading!r} of {maker} has none of its units: {[*units]}")
    log = _CsvLog(maker, f"{'an' if maker[0] in 'AEIOU' else 'a'} {maker}", headings, required)
    suffixes = ".csv", ".tsv", ".txt"
    return TelemetryFormat(f"{log.a_maker} .csv", suffixes, log.recognise, log.read, found_beside=(".csv",))


@dataclass(frozen=True)
class _CsvLog:
    maker: str
    a_maker: str
    headings: Headings
    required: tuple[str, str, str]

    def recognise(self, start: bytes) -> int:
        """The number of fields that the file has columns for, or 0 if it lacks a required one."""
        try:
            return len(self._header(_lines(io.BytesIO(start)), Path())[1])
        except (InputError, csv.Error):
            return 0

    def read(self, path: Path) -> Telemetry:
        """A pose for each row, timed as the log times it."""
        with open_telemetry(path) as file:
            try:
                delimiter, header = self._header(lines := _lines(file), path)
                columns, clocks = _read_rows(csv.reader(lines, delimiter=delimiter), header, path)
            except csv.Error as error:
                raise InputError(f"{path}: not a readable CSV file ({error})") from error
        angles = [columns[name] for name in ("yaw_deg", "pitch_deg") if name in columns]
        if not np.nan_to_num(angles).any():
            for name in ("yaw_deg", "pitch_deg", "roll_deg"):  # An aircraft that logs no gimbal leaves zeros.
                columns.pop(name, None)
        hints: Columns = {name: columns.pop(name) for name in _HINTS if name in columns}
        poses, notes = clean_track(columns, hints)
        if "latitude" not in (columns := poses.to_columns()):
            raise InputError(f"{path}: no row has a time and a position")
        started_at = _started_at(clocks, notes)
        poses = poses.from_columns(columns | _takeoff(columns, hints))
        return Telemetry(poses, started_at, notes=notes, source=f"{self.maker} CSV", hints=hints)

    def _header(self, lines: Iterator[str], path: Path) -> tuple[str, _Header]:
        """Reads up to the header, past any title rows, and gives the delimiter too."""
        first_heading = {field: heading for heading, (field, _) in reversed(self.headings.items())}
        time, north, east = (first_heading[field] for field in self.required)
        names = [heading.lower().partition("(")[0].strip() for heading in (north, east)]
        for line in islice(lines, _HEADER_LINES):
            if all(name in line.lower() for name in names):
                break
        else:
            raise InputError(
                f"{path}: no header with {north} and {east}; is it {self.a_maker} CSV file in UTF-8?"
            )
        delimiter, columns = spreadsheet.split_header(line)
        header: _Header = {}
        for heading, (field, units) in self.headings.items():
            name = spreadsheet.split_heading(heading)[0]
            found = [(index, unit) for index, (each, unit) in enumerate(columns) if each == name]
            for index, unit in found:
                if unit in units:
                    header.setdefault(field, (index, units[unit]))
            if found and field not in header and units is spreadsheet.LENGTH:
                raise InputError(f"{path}: the column {name} needs (feet) or (meters) in its heading")
        if not header.keys() >= set(self.required):
            raise InputError(f"{path}: {self.a_maker} log has the columns {time}, {north} and {east}")
        return delimiter, header


def _lines(file: BinaryIO) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
    return iter(lambda: text.readline(_MAX_LINE), "")


def _read_rows(
    rows: Iterator[list[str]], header: _Header, path: Path
) -> tuple[Columns, list[tuple[float, str]]]:
    """The numbers, and the first few readings of the clock with their times."""
    indexes = [index for index, _ in header.values()]
    last = max(indexes)
    picked = map(itemgetter(*indexes), (row for row in rows if len(row) > last))
    batches: list[Columns] = []
    clocks: dict[str, float] = {}
    while batch := list(islice(picked, _BATCH_ROWS)):
        if len(batches) * _BATCH_ROWS >= MAX_POSES:
            raise too_many(path, "rows that a log")
        cells = dict(zip(header, zip(*batch, strict=True), strict=True))
        readings = cells.pop("clock", ())
        # A latitude has no thousands separator, so it shows the file's decimal mark.
        latitudes = "".join(cells["latitude"])
        comma = latitudes.count(",") > latitudes.count(".")
        batches.append({name: spreadsheet.to_numbers(cells[name], comma, header[name][1]) for name in cells})
        if "time_s" not in header:
            batches[-1]["time_s"] = _clock_times(readings, path)
        for time_s, reading in zip(batches[-1]["time_s"], readings, strict=False):
            if len(clocks) >= _CLOCK_READINGS:
                break
            if reading.strip() and math.isfinite(time_s):
                clocks.setdefault(reading.strip(), float(time_s))
    if not batches:
        raise InputError(f"{path}: no row follows the header")
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    origin_s = 0.0 if "time_s" in header else min(clocks.values(), default=0.0)
    columns["time_s"] = (columns["time_s"] - origin_s).round(6)
    return columns, [(time_s - origin_s, reading) for reading, time_s in clocks.items()]


def _clock_times(readings: tuple[str, ...], path: Path) -> Column:
    """Unix times for a log that has no column of elapsed time."""
    times = {"": math.nan}
    for reading in map(str.strip, readings):
        try:
            times[reading] = times[reading] if reading in times else spreadsheet.to_unix_time(reading)
        except (ValueError, ArithmeticError):
            raise InputError(f"{path}: {_BAD_DATE.format(reading)}") from None
    return np.array([times[reading.strip()] for reading in readings])


def _started_at(clocks: list[tuple[float, str]], notes: list[str]) -> float | None:
    """Logs round their clock down, even to minutes, so the reading just after a tick is most exact."""
    try:
        return max((spreadsheet.to_unix_time(reading) - time_s for time_s, reading in clocks), default=None)
    except (ValueError, ArithmeticError):
        notes.append(_BAD_DATE.format(clocks[0][1]))
        return None


def _takeoff(columns: Columns, hints: Columns) -> Columns:
    """The first position, if the log starts on the ground at its home point."""
    first = np.flatnonzero(~np.isnan(columns["latitude"]))[0]
    if "height_m" not in columns or not abs(columns["height_m"][first]) < _ON_GROUND_M:
        return {}
    if "home_distance_m" in hints and hints["home_distance_m"][first] > 10 * _ON_GROUND_M:
        return {}
    axes = "latitude", "longitude"
    return {f"takeoff_{axis}": np.full_like(columns[axis], columns[axis][first]) for axis in axes}
