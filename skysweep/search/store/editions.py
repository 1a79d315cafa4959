"""Which analysis of each file counts, and which footage was not analysed."""

from collections.abc import Sequence
from typing import Any

import msgspec
from redis.client import Pipeline

from skysweep.footage.transport.messages import Recording, UnreadFile
from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.transaction import Transaction


class Edition(msgspec.Struct):
    """The analysis of a file that counts. Looks of any other are not merged."""

    name: str
    telemetry_grade: int
    number: int = 0
    """How many came before it, whose runs it replaces."""
    is_sent: bool = False
    """Whether its last chunk has come."""


class NotAnalysed(msgspec.Struct):
    """A file that could not be read, or a recording with a hole in its analysis."""

    drone: str
    source: str
    reason: str
    has_twin: bool = False
    """Whether another file, which was analysed, shows the same."""
    lost_s: float = 0.0
    """How much of it left the log before its turn came."""
    crashed_at_s: list[float] = []
    """The video times at which decoding it killed a process."""


def edition_field(recording_id: str, drone: str) -> str:
    """A recording's field in `keys.EDITIONS` and `keys.NOT_ANALYSED`."""
    return f"{recording_id}\n{drone}"


def decode_edition(record: bytes | None) -> Edition | None:
    return msgspec.json.decode(record, type=Edition) if record else None


def decode_hole(record: bytes | None) -> NotAnalysed | None:
    return msgspec.json.decode(record, type=NotAnalysed) if record else None


def read_edition(redis: Any, recording_id: str, drone: str) -> Edition | None:
    return decode_edition(redis.hget(keys.EDITIONS, edition_field(recording_id, drone)))


def read_hole(redis: Any, recording_id: str, drone: str) -> NotAnalysed | None:
    return decode_hole(redis.hget(keys.NOT_ANALYSED, edition_field(recording_id, drone)))


def not_analysed(redis: Any) -> list[NotAnalysed]:
    """By drone and name, with those that have a twin last."""
    found = [msgspec.json.decode(each, type=NotAnalysed) for each in redis.hvals(keys.NOT_ANALYSED)]
    return sorted(found, key=lambda each: (each.has_twin, each.drone, each.source))


def queue_edition(pipe: Pipeline, recording: Recording, edition: Edition) -> None:
    pipe.hset(keys.EDITIONS, edition_field(recording.id, recording.drone), encode(edition))


def queue_hole(pipe: Pipeline, recording_id: str, hole: NotAnalysed) -> None:
    pipe.hset(keys.NOT_ANALYSED, edition_field(recording_id, hole.drone), encode(hole))


def add_holes(transaction: Transaction, holes: Sequence[tuple[str, NotAnalysed]]) -> None:
    """Add to what is listed for these recordings' ids. The first reason stays."""
    listed: dict[str, NotAnalysed] = {}
    for recording_id, hole in holes:
        if recording_id not in listed:
            (stored,) = transaction.read(("HGET", keys.NOT_ANALYSED, edition_field(recording_id, hole.drone)))
            listed[recording_id] = decode_hole(stored) or NotAnalysed(hole.drone, hole.source, hole.reason)
        listed[recording_id].lost_s += hole.lost_s
        listed[recording_id].crashed_at_s = sorted({*listed[recording_id].crashed_at_s, *hole.crashed_at_s})
    for recording_id, hole in listed.items():
        queue_hole(transaction.pipe, recording_id, hole)


def queue_unread(pipe: Pipeline, file: UnreadFile) -> None:
    """It has no recording, so its name stands in for an id."""
    queue_hole(pipe, f"/{file.source}", NotAnalysed(file.drone, file.source, file.reason, file.has_twin))
