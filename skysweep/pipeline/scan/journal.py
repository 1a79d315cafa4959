"""What a scan has analysed so far, kept beside its results so that the same command can go on from there."""

import faulthandler
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from skysweep.core.errors import ServiceError
from skysweep.core.running import claim_folder
from skysweep.footage.transport.messages import Recording
from skysweep.search.incidents.looks import Look

FORMAT_VERSION = 1

_TABLES = """
CREATE TABLE IF NOT EXISTS method (name TEXT);
CREATE TABLE IF NOT EXISTS parts (
    path BLOB, first INTEGER, recording TEXT, state TEXT, crashes INTEGER, problems TEXT,
    PRIMARY KEY (path, first));
CREATE TABLE IF NOT EXISTS looks (
    path BLOB, first INTEGER, time REAL, look BLOB,
    FOREIGN KEY (path, first) REFERENCES parts ON DELETE CASCADE);
CREATE INDEX IF NOT EXISTS looks_of_part ON looks (path, first);
PRAGMA foreign_keys = ON;
PRAGMA temp_store = MEMORY;
"""


class PartId(NamedTuple):
    path: Path
    first: int
    """The sequence number of its first chunk."""

    @property
    def row(self) -> tuple[bytes, int]:
        return _name(self.path), self.first


class Journal:
    """Looks wait here, and not in memory, which would grow with the footage. For one thread."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def begin(self, part: PartId, recording: Recording) -> int | None:
        """None if the part is done. Otherwise, how often the program has crashed while analysing it."""
        with self._database as database:
            # The file or its telemetry may have changed since.
            database.execute(
                "DELETE FROM parts WHERE path = ? AND recording != ?", (part.row[0], recording.key)
            )
            database.execute(
                "INSERT OR IGNORE INTO parts VALUES (?, ?, ?, 'due', 0, '[]')", (*part.row, recording.key)
            )
            crashes = database.execute(
                "UPDATE parts SET state = 'running' WHERE path = ? AND first = ? AND state != 'done' "
                "RETURNING crashes",
                part.row,
            ).fetchall()
        return int(crashes[0][0]) if crashes else None

    def save(self, part: PartId, looks: Sequence[Look], problems: Sequence[str], is_done: bool) -> None:
        """A part that is not done is analysed again by the next scan."""
        with self._database as database:
            database.execute("DELETE FROM looks WHERE path = ? AND first = ?", part.row)
            rows = ((*part.row, look.time, _encode(look)) for look in looks)
            database.executemany("INSERT INTO looks VALUES (?, ?, ?, ?)", rows)
            database.execute(
                "UPDATE parts SET state = ?, problems = ? WHERE path = ? AND first = ?",
                ("done" if is_done else "due", json.dumps(problems), *part.row),
            )

    def problems(self, path: Path) -> list[str]:
        rows = self._database.execute(
            "SELECT problems FROM parts WHERE path = ? ORDER BY first", [_name(path)]
        )
        return [problem for (listed,) in rows for problem in json.loads(listed)]

    def ends(self, path: Path) -> tuple[Look, Look] | None:
        """The file's first and last look."""
        query = "SELECT look FROM looks WHERE path = ? ORDER BY first {0}, rowid {0} LIMIT 1"
        first, last = (
            self._database.execute(query.format(order), [_name(path)]).fetchone() for order in ("ASC", "DESC")
        )
        return first and (_decode(first[0]), _decode(last[0]))

    def looks(self, files: Sequence[Path]) -> Iterator[tuple[Path, Look]]:
        """Those of these files, in the order of capture."""
        places = {_name(path): place for place, path in enumerate(files)}
        rows = self._database.execute("SELECT time, path, first, rowid FROM looks")
        for _, place, _, row in sorted(
            (time, places[path], *at) for time, path, *at in rows if path in places
        ):
            (stored,) = self._database.execute("SELECT look FROM looks WHERE rowid = ?", [row]).fetchone()
            yield files[place], _decode(stored)


@contextmanager
def open_journal(folder: Path, method: str) -> Iterator[Journal]:
    """It is deleted if the block ends well. One that was written by another `method` starts afresh."""
    crash_log, method = folder / "crash.txt", f"{FORMAT_VERSION} {method}"
    try:
        with claim_folder(folder), closing(sqlite3.connect(folder / "looks.sqlite")) as database:
            with database:
                database.executescript(_TABLES)
                if database.execute("SELECT name FROM method").fetchall() != [(method,)]:
                    database.executescript("DELETE FROM parts; DELETE FROM method")
                    database.execute("INSERT INTO method VALUES (?)", [method])
                # A crash leaves a trace, where a kill or a power cut does not and is no part's fault.
                crashed = crash_log.exists() and crash_log.stat().st_size > 0
                database.execute(
                    "UPDATE parts SET crashes = crashes + ?, state = 'due' WHERE state = 'running'", [crashed]
                )
            with crash_log.open("w") as trace:
                faulthandler.enable(trace)
                try:
                    yield Journal(database)
                finally:
                    faulthandler.disable()
    except sqlite3.Error as error:
        raise ServiceError(f"{folder} cannot be used: {error}") from error
    shutil.rmtree(folder)


def _name(path: Path) -> bytes:
    return os.fsencode(path.resolve())


def _to_plain(value: Any) -> object:
    if isinstance(value, Recording):
        return value.model_dump()
    return (value.dtype.str, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value.item()


def _from_plain(kind: type, value: Any) -> object:
    if kind is Recording:
        return Recording.model_validate(value)
    dtype, shape, content = value
    return np.frombuffer(content, dtype).reshape(shape)


_encode = msgspec.msgpack.Encoder(enc_hook=_to_plain).encode
_decode = msgspec.msgpack.Decoder(Look, dec_hook=_from_plain).decode
