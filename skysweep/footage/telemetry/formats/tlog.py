"""A ground station's MAVLink log: each message follows its arrival time, in microseconds."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.plausible import clean_track
from skysweep.footage.telemetry.record import MAX_POSES, Telemetry, TelemetryFormat, open_telemetry, too_many
from skysweep.geo.pose import Pose, to_columns

if TYPE_CHECKING:
    from skysweep.footage.telemetry.mavlink import MavlinkDecoder

_BLOCK_BYTES = 2**20
_MAX_RECORD_BYTES = 8 + 280
_RECORD = re.compile(b"\0[\0-\x0f].{6}[\xfd\xfe]", re.DOTALL)
_EARLIEST_CLOCK = 946_684_800
"""A time before the year 2000 comes from a computer with no clock, which counts from 1970."""


def read_tlog(path: Path) -> Telemetry:
    """A pose for each position report, timed from the first."""
    from skysweep.footage.telemetry.mavlink import MavlinkDecoder  # pymavlink is slow to import.

    decoder = MavlinkDecoder()
    with open_telemetry(path) as file:
        columns = to_columns(islice(_poses(file, decoder), MAX_POSES + 1))
    if len(columns["time_s"]) > MAX_POSES:
        raise too_many(path, "positions that a log")
    rejected = [f"messages rejected for a bad checksum: {decoder.rejected}"] if decoder.rejected else []
    if "latitude" not in columns:
        raise InputError("; ".join([f"{path}: no GLOBAL_POSITION_INT message has a position", *rejected]))
    started_at = float(columns["time_s"][0])
    columns["time_s"] = (columns["time_s"] - started_at).round(6)
    poses, notes = clean_track(columns)
    clock = started_at if started_at > _EARLIEST_CLOCK else None
    return Telemetry(poses, clock, notes=rejected + notes, source="MAVLink log")


def _poses(file: BinaryIO, decoder: "MavlinkDecoder") -> Iterator[Pose]:
    from skysweep.footage.telemetry.mavlink import MARK_V1, MARK_V2, WANTED

    data, at, more = b"", 0, True
    while more:
        more = bool(block := file.read(_BLOCK_BYTES))
        data, at = data[at:] + block, 0
        limit = len(data) - (_MAX_RECORD_BYTES if more else 16)
        while at < limit:
            mark = data[at + 8]
            if mark == MARK_V2:
                number, end = data[at + 15] | data[at + 16] << 8, at + 20 + data[at + 9]
                following = end + 13 * (data[at + 10] & 1)  # A signed message has 13 more bytes.
            else:
                number, end = data[at + 13], at + 16 + data[at + 9]
                following = end
            if data[at] or mark not in (MARK_V1, MARK_V2) or end > len(data):
                found = _RECORD.search(data, at + 1)
                at = found.start() if found else max(len(data) - 8, at + 1)
            elif number not in WANTED:
                at = following
            elif decoder.is_intact(frame := data[at + 8 : end]):
                if (pose := decoder.take(frame, int.from_bytes(data[at : at + 8]) / 1e6)) is not None:
                    yield pose
                at = following
            else:
                decoder.rejected += 1
                at += 1


FORMAT = TelemetryFormat(
    "a MAVLink .tlog",
    (".tlog",),
    lambda start: bool(_RECORD.match(start)),
    read_tlog,
    found_beside=(".tlog",),
)
