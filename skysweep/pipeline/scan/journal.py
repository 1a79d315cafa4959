"""What a scan has analysed so far, kept beside its results so that the same command can go on from there."""

import faulthandler
import json
import os
import shutil
import sqlite3
import threading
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

_PART = "path = ? AND first = ?"
_TABLES = """
CREATE TABLE IF NOT EXISTS method (name TEXT);
CREATE TABLE IF NOT EXISTS parts (
    path BLOB, first INTEGER, recording TEXT, state TEXT, crashes INTEGER, problems TEXT, learned TEXT,
    PRIMARY KEY (path, first));
CREATE TABLE IF NOT EXISTS looks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB, first INTEGER, time REAL, look BLOB,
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


class Analysed(NamedTuple):
    looks: list[Look]
    problems: list[str]
    learned: dict[str, float] | None
    """For the next part. None if this one was not finished, so that the next scan analyses it again."""


class Journal:
    """Looks wait here, and not in memory, which would grow with the footage. Threads may share it."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._lock = database, threading.RLock()

    @property
    def has_suspects(self) -> bool:
        """Whether some unfinished part was being analysed when the program crashed."""
        return bool(self._query("SELECT 1 FROM parts WHERE crashes AND state != 'done'"))

    def begin(self, part: PartId, recording: Recording) -> tuple[dict[str, float] | None, int]:
        """What the part learned, if it is done already, and how often the program has crashed on it."""
        with self._lock, self._database:
            # The file or its telemetry may have changed since the last scan.
            self._query("DELETE FROM parts WHERE path = ? AND recording != ?", part.row[0], recording.key)
            self._query(
                "INSERT OR IGNORE INTO parts VALUES (?, ?, ?, '', 0, '[]', 'null')", *part.row, recording.key
            )
            self._query(f"UPDATE parts SET state = 'running' WHERE {_PART} AND state != 'done'", *part.row)
            ((learned, crashes),) = self._query(
                f"SELECT learned, crashes FROM parts WHERE {_PART}", *part.row
            )
        return json.loads(learned), crashes

    def save(self, part: PartId, analysed: Analysed) -> None:
        state = "due" if analysed.learned is None else "done"
        outcome = state, json.dumps(analysed.problems), json.dumps(analysed.learned)
        rows = [(*part.row, look.time, _encode(look)) for look in analysed.looks]
        with self._lock, self._database:
            self._query(f"DELETE FROM looks WHERE {_PART}", *part.row)
            self._database.executemany("INSERT INTO looks VALUES (NULL, ?, ?, ?, ?)", rows)
            self._query(
                f"UPDATE parts SET state = ?, problems = ?, learned = ? WHERE {_PART}", *outcome, *part.row
            )

    def problems(self, path: Path) -> list[str]:
        rows = self._query("SELECT problems FROM parts WHERE path = ? ORDER BY first", _name(path))
        return [problem for (listed,) in rows for problem in json.loads(listed)]

    def ends(self, path: Path) -> list[Look]:
        """The file's first and last look, if it has any."""
        query = "SELECT look FROM looks WHERE path = ? ORDER BY first {0}, rowid {0} LIMIT 1"
        return [
            _decode(row[0]) for way in ("ASC", "DESC") for row in self._query(query.format(way), _name(path))
        ]

    def looks(self, files: Sequence[Path]) -> Iterator[tuple[Path, Look]]:
        """Those of these files, in the order of capture."""
        places = {_name(path): place for place, path in enumerate(files)}
        rows = self._query("SELECT time, path, first, rowid FROM looks")
        for _, place, _, row in sorted(
            (time, places[path], *at) for time, path, *at in rows if path in places
        ):
            # An unfinished part's looks may have been replaced since they were listed.
            for (stored,) in self._query("SELECT look FROM looks WHERE rowid = ?", row):
                yield files[place], _decode(stored)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()


@contextmanager
def open_journal(folder: Path, method: str) -> Iterator[Journal]:
    """It is deleted if the block ends well. One that was written by another `method` starts afresh."""
    crash_log, method = folder / "crash.txt", f"{FORMAT_VERSION} {method}"
    try:
        with (
            claim_folder(folder),
            closing(sqlite3.connect(folder / "looks.sqlite", check_same_thread=False)) as database,
        ):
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
