"""Subtitle telemetry, as DJI and Autel aircraft write it."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.plausible import clean_track
from skysweep.footage.telemetry.record import (
    MAX_POSES,
    Telemetry,
    TelemetryFormat,
    find_sidecar,
    open_telemetry,
    too_many,
)
from skysweep.footage.telemetry.srt_layout import TO_SHAPE, Dialect, find_layout
from skysweep.geo.pose import Column, Columns

_ARROW = b"-->"
_BLOCK_BYTES = 2**20
_MAX_CUE_BYTES = 2**13
_CLOCK = re.compile(
    rb"(2[01]\d\d)[-./](\d\d?)[-./](\d\d?)[ Tt]{1,3}(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d{3}))?(?=\D)"
)


def find_srt(video: Path) -> Path | None:
    """The subtitle file beside `video`, in any letter case."""
    return find_sidecar(video, FORMAT.suffixes)


def read_srt(path: Path) -> Telemetry:
    """A pose for each cue. The aircraft write no time zone."""
    with open_telemetry(path) as file:
        return parse_srt(iter(partial(file.read, _BLOCK_BYTES), b""), path)


def parse_srt(blocks: Iterable[bytes], path: Path) -> Telemetry:
    """As `read_srt`, from the text in pieces; `path` is for messages."""
    parts: dict[str, list[tuple[int, Column]]] = {}
    count, clock = 0, None
    for cues in _whole_cues(blocks, path):
        text = cues.replace("\N{NO-BREAK SPACE}".encode(), b" ")
        if clock is None and (match := _CLOCK.search(text)):
            clock = count + text.count(_ARROW, 0, match.start()), _unix_time(match)
        block = _read_block(text)
        for name, values in block.items():
            parts.setdefault(name, []).append((count, values))
        if (count := count + len(block["part"])) > MAX_POSES:
            raise too_many(path, "cues that an SRT file")
    columns = {name: _joined(parts.pop(name), count) for name in list(parts)}
    if "seconds" not in columns:
        raise InputError(
            f"{path}: no cue, such as 00:00:01,000 --> 00:00:02,000; is it an SRT file in UTF-8?"
        )
    # A cue's start stands before its arrow, and so was read with the cue before.
    starts = columns.pop("hours") * 3600 + columns.pop("minutes") * 60 + columns.pop("seconds")
    times = columns["time_s"] = np.concatenate([[np.nan], starts[:-1].round(6)])
    started_at = clock[1] - times[clock[0]] if clock else np.nan
    if columns["part"][-1] == Dialect.NO_POSITION:  # The last cue was cut off with the file.
        times[-1] = np.nan
    if np.isnan(times[0]) and not np.isnan(times[1:-1]).any():  # The usual case needs no copies.
        end = count - int(np.isnan(times[-1]))
        columns = {name: values[1:end] for name, values in columns.items()}
    return _telemetry(columns, None if np.isnan(started_at) else float(started_at), path)


def _telemetry(columns: Columns, started_at: float | None, path: Path) -> Telemetry:
    if not columns["part"].any():
        raise InputError(f"{path}: no cue has a position, as [latitude: …] [longitude: …] or GPS(…)")
    _settle_order(columns)
    _apply_zoom(columns)
    if "stated_altitude_m" in columns and not np.nan_to_num(columns["stated_altitude_m"]).any():
        del columns["stated_altitude_m"]
    # Cues with no fix belong to the dialect before them.
    located = ~np.isnan(columns.get("latitude", columns["time_s"]))
    columns["part"] = columns["part"][np.maximum.accumulate(np.arange(len(located)) * located)]
    hints: Columns = {name: columns.pop(name) for name in ("part", "home_distance_m") if name in columns}
    poses, notes = clean_track(columns, hints)
    if "latitude" not in poses.to_columns():
        raise InputError(f"{path}: no cue has a position; the aircraft had no satellite fix")
    return Telemetry(poses, started_at, notes=notes, source="SRT", zone_known=False, hints=hints)


def _whole_cues(blocks: Iterable[bytes], path: Path) -> Iterator[bytes]:
    """Regroups the blocks so that each ends at an arrow, which is left out, and no cue is split."""
    rest = b""
    for block in blocks:
        whole, arrow, rest = (rest + block).rpartition(_ARROW)
        if arrow:
            yield whole
        if len(rest) > _BLOCK_BYTES:
            rest = rest.rstrip(b"\0")  # A card that lost power pads the file.
        if len(rest) > _BLOCK_BYTES:
            raise InputError(f"{path}: a mebibyte with no cue in it; is it an SRT file in UTF-8?")
    yield rest


def _read_block(text: bytes) -> Columns:
    """Gives a row for each stretch of text between two arrows."""
    shapes = text.translate(TO_SHAPE).split(_ARROW)
    kinds: dict[bytes, int] = {}
    kind = np.array([kinds.setdefault(shape, len(kinds)) for shape in shapes])
    sizes = np.fromiter(map(len, shapes), np.int64) + len(_ARROW)
    offsets = np.cumsum(sizes) - sizes
    layouts = [find_layout(shape[:_MAX_CUE_BYTES]) for shape in kinds]
    characters = np.frombuffer(text.replace(b",", b"."), np.uint8)
    columns = {"part": np.array([layout.dialect for layout in layouts], float)[kind]}
    if not np.isnan(errors_m := np.array([layout.gps_error_m for layout in layouts])).all():
        columns["gps_error_m"] = errors_m[kind]
    for name in set(chain.from_iterable(layout.spans for layout in layouts)):
        start, length, scale = np.array([layout.spans.get(name, (0, 0, 1)) for layout in layouts])[kind].T
        rows, places = np.flatnonzero(length), np.arange(int(length.max()))
        digits = characters.take((offsets + start.astype(int))[rows, None] + places, mode="clip")
        digits *= places < length[rows, None]
        columns[name] = np.full(len(shapes), np.nan)
        columns[name][rows] = _to_numbers(digits) * scale[rows]
    return columns


def _to_numbers(digits: np.ndarray) -> Column:
    """Converts each row of characters to a number. A run of equal values is converted once, for speed."""
    words = digits.view(f"S{digits.shape[1]}")[:, 0]
    is_new = np.concatenate([[True], words[1:] != words[:-1]])
    numbers: Column = words[is_new].astype(float)[np.cumsum(is_new) - 1]
    return numbers


def _joined(parts: list[tuple[int, Column]], count: int) -> Column:
    column = np.full(count, np.nan)
    for start, values in parts:
        column[start : start + len(values)] = values
    return column


def _unix_time(match: re.Match[bytes]) -> float:
    year, month, day, hour, minute, second, milliseconds = map(int, match.groups(b"0"))
    try:
        return datetime(year, month, day, hour, minute, second, milliseconds * 1000, UTC).timestamp()
    except ValueError:
        return np.nan


def _settle_order(columns: Columns) -> None:
    """Swaps latitude and longitude where the latitudes are beyond 90°, since `GPS(…)` has no labels."""
    if not columns.keys() >= {"latitude", "longitude"}:
        return
    for dialect in (Dialect.LONGITUDE_FIRST, Dialect.LATITUDE_FIRST):
        rows = (columns["part"] == dialect) & (np.abs(columns["latitude"]) > 0)
        if rows.any() and np.median(np.abs(columns["latitude"][rows])) > 90:
            for prefix in ("", "takeoff_"):
                if (north := columns.get(f"{prefix}latitude")) is not None:
                    east = columns[f"{prefix}longitude"]
                    north[rows], east[rows] = east[rows], north[rows]


def _apply_zoom(columns: Columns) -> None:
    """Fold the digital zoom into the focal length, unless the aircraft has done so."""
    if not columns.keys() >= {"zoom", "focal_35mm"}:
        return
    zoom, focal = columns.pop("zoom"), columns["focal_35mm"]
    zoom[~(zoom >= 1)] = 1
    steps = np.flatnonzero((np.diff(zoom) != 0) & (focal[:-1] > 0))
    in_step = np.isclose(focal[steps + 1] / focal[steps], zoom[steps + 1] / zoom[steps], rtol=0.005)
    if not (in_step & (focal[steps + 1] != focal[steps])).sum() > len(steps) / 2:
        focal *= zoom


FORMAT = TelemetryFormat("an SRT file", (".srt",), lambda start: _ARROW in start, read_srt, is_log=False)
