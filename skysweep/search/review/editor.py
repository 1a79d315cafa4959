"""Applies a coordinator's edits, each once and atomically with the mergers."""

import json
import time
from collections.abc import Callable
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from skysweep.core.errors import ConflictError, InputError
from skysweep.search.incidents.incident import Incident, iso_time
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.run import Run
from skysweep.search.incidents.verdict import Note, Review
from skysweep.search.review import verdicts
from skysweep.search.review.actions import Action, AddNote, MergeInto, Move, NewIncident, Request, Split, Undo
from skysweep.search.review.history import UNDO_DEPTH, Step, describe
from skysweep.search.store import keys
from skysweep.search.store.store import Store, new_id, queue_incidents, queue_removal, read_incident
from skysweep.search.store.transaction import Transaction, transact


def add_incident(store: Store, by: str, new: NewIncident) -> Incident:
    """Put someone on the map whom no drone has seen."""
    return _once(store, by, 0, new, lambda edit: edit.add(new))


def edit_incident(store: Store, by: str, number: int, action: Action) -> Incident:
    """The incident afterwards; for a merge, the one that it went into."""
    return _once(store, by, number, action, lambda edit: edit.apply(number, action))


def _once(
    store: Store, by: str, number: int, request: Request, work: Callable[["_Edit"], Incident]
) -> Incident:
    mark = sha256(encode([by, number, request.model_dump()])).hexdigest()

    def attempt(transaction: Transaction) -> Incident:
        if request.request_id and (done := transaction.read(("HGET", keys.REQUESTS, mark))[0]):
            return read_incident(transaction, int(done))
        incident = work(_Edit(transaction, by))
        if request.request_id:
            transaction.pipe.hset(keys.REQUESTS, mark, str(incident.id))
        return incident

    return transact(store.redis, attempt)


class _Edit:
    """One attempt at one edit."""

    def __init__(self, transaction: Transaction, by: str) -> None:
        self._transaction, self._pipe = transaction, transaction.pipe
        self._by, self._time = by, time.time()

    def add(self, new: NewIncident) -> Incident:
        review = verdicts.pinned(Incident(id=0, review=Review(added_at=self._time)), new)
        if new.note:
            review = verdicts.noted(review, Note(self._by, iso_time(self._time), new.note))
        incident = Incident(id=new_id(self._transaction), review=review)
        # Its number may have been called over the radio, so an undo leaves it there, dismissed.
        self._push(incident, Step("add", replace(review, status="dismissed", reason="other")))
        return self._save(incident, {"action": "add", "latitude": new.latitude, "longitude": new.longitude})

    def apply(self, number: int, action: Action) -> Incident:
        incident = read_incident(self._transaction, number)
        if isinstance(action, Undo):
            return self._undo(number, incident, action)
        if not isinstance(action, AddNote):
            self._check(number, incident, action.edit)
        if isinstance(action, MergeInto):
            return self._merge(incident, action)
        if isinstance(action, Split):
            return self._split(incident, action)
        self._push(incident, Step(action.action, incident.review))
        if isinstance(action, AddNote):
            incident.review = verdicts.noted(
                incident.review, Note(self._by, iso_time(self._time), action.text)
            )
        elif isinstance(action, Move):
            incident.review = verdicts.pinned(incident, action)
        else:
            incident.review = verdicts.judged(incident, action)
        return self._save(incident, action.model_dump(exclude={"edit", "request_id"}))

    def _check(self, number: int, incident: Incident, edit: int | None) -> None:
        if incident.id != number:
            raise ConflictError(f"incident {number} has been merged into {incident.id}: look at that one")
        if edit not in (None, incident.edit):
            (last,) = self._transaction.read(("LINDEX", keys.history(number), -1))
            change = describe(json.loads(last)) if last else f"its `edit` is {incident.edit}"
            raise ConflictError(f"incident {number} has changed since you saw it: {change}")

    def _merge(self, source: Incident, action: MergeInto) -> Incident:
        target = read_incident(self._transaction, action.into)
        if target.id == source.id:
            raise InputError(f"incident {source.id} cannot be merged into itself")
        self._check(action.into, target, action.into_edit)
        moved, own = [run.key for run in source.runs], [run.key for run in target.runs]
        review = verdicts.combined(target, source, action.close)
        judged = own if target.review.closed and not review.closed else None
        self._push(target, Step("merge", target.review, replace(source, runs=[]), moved, judged=judged))
        target.review = review
        target.runs += source.runs
        self._log(source.id, {"action": "merge", "into": target.id})
        self._save(target, {"action": "merge", "from": source.id})
        queue_removal(self._pipe, source.id, target.id)
        return target

    def _split(self, incident: Incident, action: Split) -> Incident:
        taken = _take(incident, action.runs)
        if len(taken) < len(set(action.runs)):
            raise ConflictError(f"incident {incident.id} does not hold all those runs: fetch it again")
        if not incident.runs and not (incident.by_hand and incident.review.pin):
            raise InputError(f"a split must leave incident {incident.id} at least one run")
        other = Incident(id=new_id(self._transaction), runs=taken)
        self._push(incident, Step("split", incident.review, split=other.id))
        self._save(other, {"action": "split", "from": incident.id})
        return self._save(incident, {"action": "split", "into": other.id, "runs": [run.key for run in taken]})

    def _undo(self, number: int, incident: Incident, action: Undo) -> Incident:
        (record,) = self._transaction.read(("LINDEX", keys.undo(incident.id), -1))
        step = msgspec.json.decode(record, type=Step) if record else None
        # A merge can be undone by either number.
        self._check(
            incident.id if step and step.merged and step.merged.id == number else number,
            incident,
            action.edit,
        )
        if step is None:
            raise ConflictError(f"incident {number} has nothing to undo")
        entry: dict[str, object] = {"action": "undo", "undid": step.action}
        if step.merged:
            if step.judged is not None:  # A run that has joined since must not be closed with the others.
                step.runs = [run.key for run in incident.runs if run.key not in step.judged]
            step.merged.runs = _take(incident, step.runs)
            self._pipe.hdel(keys.MERGED, str(step.merged.id))
            self._save(step.merged, entry)
        if step.split:
            other = read_incident(self._transaction, step.split)
            if other.id != step.split or other.undoable or other.review != Review():
                raise ConflictError(f"incident {step.split} has been edited since the split: undo that first")
            incident.runs += other.runs
            self._log(other.id, entry)
            queue_removal(self._pipe, other.id, incident.id)
        incident.review = step.before
        incident.undoable -= 1
        self._pipe.rpop(keys.undo(incident.id))
        return self._save(incident, entry)

    def _push(self, incident: Incident, step: Step) -> None:
        incident.undoable = min(incident.undoable + 1, UNDO_DEPTH)
        self._pipe.rpush(keys.undo(incident.id), encode(step))
        self._pipe.ltrim(keys.undo(incident.id), -UNDO_DEPTH, -1)

    def _log(self, incident: int, entry: dict[str, object]) -> None:
        self._pipe.rpush(
            keys.history(incident), encode({"by": self._by, "at": iso_time(self._time), **entry})
        )

    def _save(self, incident: Incident, entry: dict[str, object]) -> Incident:
        incident.edit += 1
        for run in incident.runs:
            run.held = True
            if run.track is None:
                self._pipe.hset(keys.HOMES, run.key, str(incident.id))
        incident.locate()
        if (pin := incident.review.pin) and pin.measured is None and incident.measured:
            incident.review = replace(incident.review, pin=replace(pin, measured=incident.measured.position))
        self._log(incident.id, entry)
        queue_incidents(self._pipe, [incident])
        return incident


def _take(incident: Incident, run_keys: list[str]) -> list[Run]:
    taken = [run for run in incident.runs if run.key in run_keys]
    incident.runs = [run for run in incident.runs if run.key not in run_keys]
    return taken
