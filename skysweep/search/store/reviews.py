"""Coordinators' edits: who changed each incident, and what it takes to undo that."""

import json
from collections.abc import Callable, Mapping
from typing import NotRequired

import msgspec
from typing_extensions import TypedDict

from skysweep.search.incidents.feature import IsoTime, JsonObject
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.verdict import Reason, Review
from skysweep.search.store import incidents, keys
from skysweep.search.store.section import StoreSection
from skysweep.search.store.transaction import Transaction, transact

_UNDO_DEPTH = 50

_From = TypedDict("_From", {"from": NotRequired[int | None]})


class HistoryEntry(JsonObject, _From):
    by: str
    at: IsoTime
    action: str
    reason: NotRequired[Reason | None]
    team: NotRequired[str | None]
    text: NotRequired[str | None]
    latitude: NotRequired[float | None]
    longitude: NotRequired[float | None]
    error_m: NotRequired[float | None]
    into: NotRequired[int | None]
    runs: NotRequired[list[str] | None]
    undid: NotRequired[str | None]


class UndoStep(msgspec.Struct):
    """An edit that can be undone."""

    action: str
    before: Review
    merged: Incident | None = None
    """The incident that was merged in, less its runs."""
    runs: list[str] = []
    """The keys of those runs."""
    split: int | None = None
    """The incident that was split off."""
    judged: list[str] | None = None
    """The keys of the incident's own runs, if the merge reopened it."""


class EditTransaction:
    """One attempt at one edit."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction, self._batch = transaction, transaction.pipe

    def incident(self, number: int) -> Incident:
        return incidents.read_incident(self._transaction, number)

    def new_id(self) -> int:
        return incidents.new_id(self._transaction)

    def last_entry(self, number: int) -> HistoryEntry | None:
        (record,) = self._transaction.read(("LINDEX", keys.history(number), -1))
        return json.loads(record) if record else None

    def add_entry(self, number: int, entry: Mapping[str, object]) -> None:
        self._batch.rpush(keys.history(number), encode(entry))

    def last_step(self, number: int) -> UndoStep | None:
        (record,) = self._transaction.read(("LINDEX", keys.undo(number), -1))
        return msgspec.json.decode(record, type=UndoStep) if record else None

    def push_step(self, incident: Incident, step: UndoStep) -> None:
        incident.undoable = min(incident.undoable + 1, _UNDO_DEPTH)
        self._batch.rpush(keys.undo(incident.id), encode(step))
        self._batch.ltrim(keys.undo(incident.id), -_UNDO_DEPTH, -1)

    def pop_step(self, incident: Incident) -> None:
        incident.undoable -= 1
        self._batch.rpop(keys.undo(incident.id))

    def save(self, incident: Incident) -> None:
        incidents.queue_edited(self._batch, incident)

    def remove(self, gone: int, into: int) -> None:
        incidents.queue_removal(self._batch, gone, into)


class ReviewStore(StoreSection):
    def history(self, number: int) -> list[HistoryEntry]:
        """List an incident's edits, oldest first."""
        return list(map(json.loads, self._call("LRANGE", keys.history(number), 0, -1)))

    def once(self, request: str | None, edit: Callable[[EditTransaction], Incident]) -> Incident:
        """Call `edit` until its writes commit. A `request` that was applied before only gets its incident."""

        def attempt(transaction: Transaction) -> Incident:
            if request and (done := transaction.read(("HGET", keys.REQUESTS, request))[0]):
                return incidents.read_incident(transaction, int(done))
            incident = edit(EditTransaction(transaction))
            if request:
                transaction.pipe.hset(keys.REQUESTS, request, str(incident.id))
            return incident

        return transact(self._redis, attempt)
