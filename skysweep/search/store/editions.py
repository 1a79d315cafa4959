"""Which analysis of each file counts, and which footage was not analysed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import msgspec

from skysweep.footage.transport.messages import Chunk, Recording, UnreadFile
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.run import BestSighting
from skysweep.search.store import keys
from skysweep.search.store.backlog import decode_segment
from skysweep.search.store.drones import decode_drone, queue_drone
from skysweep.search.store.section import Batch, StoreSection
from skysweep.search.store.stats import Stats
from skysweep.search.store.transaction import Transaction, transact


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


class EarlierRun(NamedTuple):
    """A run that an earlier edition left."""

    incident: int
    key: str
    best: BestSighting


def decode_edition(record: bytes | None) -> Edition | None:
    return msgspec.json.decode(record, type=Edition) if record else None


def queue_edition(batch: Batch, recording: Recording, edition: Edition) -> None:
    batch.hset(keys.EDITIONS, keys.recording_field(recording.id, recording.drone), encode(edition))


def queue_hole(batch: Batch, recording_id: str, hole: NotAnalysed) -> None:
    batch.hset(keys.NOT_ANALYSED, keys.recording_field(recording_id, hole.drone), encode(hole))


def queue_unread(batch: Batch, file: UnreadFile) -> None:
    """It has no recording, so its name stands in for an id."""
    queue_hole(batch, f"/{file.source}", NotAnalysed(file.drone, file.source, file.reason, file.has_twin))


class EditionStore(StoreSection):
    def current(self, recording_id: str, drone: str) -> Edition | None:
        return decode_edition(self._call("HGET", keys.EDITIONS, keys.recording_field(recording_id, drone)))

    def hole(self, recording_id: str, drone: str) -> NotAnalysed | None:
        return _decode_hole(self._call("HGET", keys.NOT_ANALYSED, keys.recording_field(recording_id, drone)))

    def not_analysed(self) -> list[NotAnalysed]:
        """By drone and name, with those that have a twin last."""
        found = filter(None, map(_decode_hole, self._call("HVALS", keys.NOT_ANALYSED)))
        return sorted(found, key=lambda each: (each.has_twin, each.drone, each.source))

    def add_holes(self, recording_id: str, holes: Sequence[NotAnalysed]) -> None:
        """Add to what is listed for one recording. The first reason stays."""
        first = holes[0]

        def attempt(transaction: Transaction) -> None:
            field = keys.recording_field(recording_id, first.drone)
            stored = _decode_hole(*transaction.read(("HGET", keys.NOT_ANALYSED, field)))
            listed = [*filter(None, [stored]), *holes]
            lost_s = sum(each.lost_s for each in listed)
            crashed_at_s = sorted({at_s for each in listed for at_s in each.crashed_at_s})
            summed = msgspec.structs.replace(listed[0], lost_s=lost_s, crashed_at_s=crashed_at_s)
            queue_hole(transaction.pipe, recording_id, summed)

        transact(self._redis, attempt)

    def admit(self, chunk: Chunk, is_known: bool) -> bool:
        """Whether the chunk's edition is the one that counts. One that is not yet known may become it."""
        recording = chunk.recording
        field = keys.recording_field(recording.id, recording.drone)

        def attempt(transaction: Transaction) -> bool:
            current = decode_edition(*transaction.read(("HGET", keys.EDITIONS, field)))
            if current is None or current.name != recording.edition:
                if current and (is_known or recording.telemetry_grade < current.telemetry_grade):
                    return False
                # An analysis by release 0.2 has no edition, but has left its looks.
                unnamed = keys.looks(recording.model_copy(update={"edition": ""}), 0)
                number = current.number + 1 if current else transaction.read(("EXISTS", unnamed))[0]
                current = Edition(recording.edition, recording.telemetry_grade, number)
                _forget_holes(transaction, recording)
            current.is_sent |= chunk.last
            queue_edition(transaction.pipe, recording, current)
            return True

        return transact(self._redis, attempt)

    def earlier_runs(self, recording: Recording) -> list[EarlierRun]:
        """Those that earlier editions of the recording left, oldest first."""
        edition = self.current(recording.id, recording.drone) if recording.edition else None
        if edition is None or not edition.number:
            return []
        records = cast(Iterator[tuple[bytes, bytes]], self._redis.hscan_iter(keys.INCIDENTS, count=2000))
        found = {
            run.key: EarlierRun(incident.id, run.key, run.best)
            for incident in (Incident.decode(each) for _, each in records if recording.id.encode() in each)
            for run in incident.runs
            if (run.recording, run.drones[0]) == (recording.id, recording.drone)
            and run.edition != edition.name
        }
        return sorted(found.values(), key=lambda each: each.incident)


def _decode_hole(record: bytes | None) -> NotAnalysed | None:
    return msgspec.json.decode(record, type=NotAnalysed) if record else None


def _forget_holes(transaction: Transaction, recording: Recording) -> None:
    """The new edition covers what the last one lost, and reports its own holes."""
    batch, drone = transaction.pipe, recording.drone
    field = keys.recording_field(recording.id, drone)
    hole = _decode_hole(*transaction.read(("HGET", keys.NOT_ANALYSED, field)))
    batch.hdel(keys.NOT_ANALYSED, field, keys.recording_field(f"/{recording.source}", drone))
    if hole and hole.lost_s:
        stored, lost = transaction.read(("HGET", keys.DRONES, drone), ("LRANGE", keys.LOST, 0, -1))
        for record in lost:
            if ((segment := decode_segment(record)).recording, segment.drone) == (recording.id, drone):
                batch.lrem(keys.LOST, 1, record)
        state, stats = decode_drone(drone, stored), Stats()
        state.gap_s = max(state.gap_s - hole.lost_s, 0)
        queue_drone(batch, state)
        stats.add(drone, "lost", -hole.lost_s)
        stats.queue(batch)
