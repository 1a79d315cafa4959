"""Applies a coordinator's edits, each once and atomically with the mergers."""

import time
from collections.abc import Callable
from hashlib import sha256

from msgspec.structs import replace

from skysweep.core.errors import ConflictError, InputError
from skysweep.search.incidents.incident import Incident, iso_time
from skysweep.search.incidents.records import encode
from skysweep.search.incidents.run import Run
from skysweep.search.incidents.verdict import Note, Review
from skysweep.search.review import verdicts
from skysweep.search.review.actions import Action, AddNote, MergeInto, Move, NewIncident, Request, Split, Undo
from skysweep.search.store.reviews import EditTransaction, HistoryEntry, UndoStep
from skysweep.search.store.store import Store


def add_incident(store: Store, by: str, new: NewIncident) -> Incident:
    """Put someone on the map whom no drone has seen."""
    return _once(store, by, 0, new, lambda edit: edit.add(new))


def edit_incident(store: Store, by: str, number: int, action: Action) -> Incident:
    """Returns the incident afterwards, or for a merge the one that it went into."""
    return _once(store, by, number, action, lambda edit: edit.apply(number, action))


def _once(
    store: Store, by: str, number: int, request: Request, work: Callable[["_Edit"], Incident]
) -> Incident:
    mark = sha256(encode([by, number, request.model_dump()])).hexdigest() if request.request_id else None
    return store.reviews.once(mark, lambda stored: work(_Edit(stored, by)))


class _Edit:
    def __init__(self, stored: EditTransaction, by: str) -> None:
        self._stored, self._by, self._time = stored, by, time.time()

    def add(self, new: NewIncident) -> Incident:
        review = verdicts.pinned(Incident(id=0, review=Review(added_at=self._time)), new)
        if new.note:
            review = verdicts.noted(review, Note(self._by, iso_time(self._time), new.note))
        incident = Incident(id=self._stored.new_id(), review=review)
        # Its number may have been called over the radio, so an undo leaves it there, dismissed.
        self._stored.push_step(incident, UndoStep("add", replace(review, status="dismissed", reason="other")))
        return self._save(incident, {"action": "add", "latitude": new.latitude, "longitude": new.longitude})

    def apply(self, number: int, action: Action) -> Incident:
        incident = self._stored.incident(number)
        if isinstance(action, Undo):
            return self._undo(number, incident, action)
        if not isinstance(action, AddNote):
            self._check(number, incident, action.edit)
        if isinstance(action, MergeInto):
            return self._merge(incident, action)
        if isinstance(action, Split):
            return self._split(incident, action)
        self._stored.push_step(incident, UndoStep(action.action, incident.review))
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
            last = self._stored.last_entry(number)
            change = _describe(last) if last else f"its `edit` is {incident.edit}"
            raise ConflictError(f"incident {number} has changed since you saw it: {change}")

    def _merge(self, source: Incident, action: MergeInto) -> Incident:
        target = self._stored.incident(action.into)
        if target.id == source.id:
            raise InputError(f"incident {source.id} cannot be merged into itself")
        self._check(action.into, target, action.into_edit)
        moved, own = [run.key for run in source.runs], [run.key for run in target.runs]
        review = verdicts.combined(target, source, action.close)
        judged = own if target.review.closed and not review.closed else None
        self._stored.push_step(
            target, UndoStep("merge", target.review, replace(source, runs=[]), moved, judged=judged)
        )
        target.review = review
        target.runs += source.runs
        self._log(source.id, {"action": "merge", "into": target.id})
        self._save(target, {"action": "merge", "from": source.id})
        self._stored.remove(source.id, target.id)
        return target

    def _split(self, incident: Incident, action: Split) -> Incident:
        taken = _take(incident, action.runs)
        if len(taken) < len(set(action.runs)):
            raise ConflictError(f"incident {incident.id} does not hold all those runs: fetch it again")
        if not incident.runs and not (incident.by_hand and incident.review.pin):
            raise InputError(f"a split must leave incident {incident.id} at least one run")
        other = Incident(id=self._stored.new_id(), runs=taken)
        self._stored.push_step(incident, UndoStep("split", incident.review, split=other.id))
        self._save(other, {"action": "split", "from": incident.id})
        return self._save(incident, {"action": "split", "into": other.id, "runs": [run.key for run in taken]})

    def _undo(self, number: int, incident: Incident, action: Undo) -> Incident:
        step = self._stored.last_step(incident.id)
        if step and step.merged and step.merged.id == number:  # A merge can be undone by either number.
            self._check(incident.id, incident, action.edit)
        else:
            self._check(number, incident, action.edit)
        if step is None:
            raise ConflictError(f"incident {number} has nothing to undo")
        entry: dict[str, object] = {"action": "undo", "undid": step.action}
        if step.merged:
            if step.judged is not None:  # A run that has joined since must not be closed with the others.
                step.runs = [run.key for run in incident.runs if run.key not in step.judged]
            step.merged.runs = _take(incident, step.runs)
            self._save(step.merged, entry)
        if step.split:
            other = self._stored.incident(step.split)
            if other.id != step.split or other.undoable or other.review != Review():
                raise ConflictError(f"incident {step.split} has been edited since the split: undo that first")
            incident.runs += other.runs
            self._log(other.id, entry)
            self._stored.remove(other.id, incident.id)
        incident.review = step.before
        self._stored.pop_step(incident)
        return self._save(incident, entry)

    def _log(self, incident: int, entry: dict[str, object]) -> None:
        self._stored.add_entry(incident, {"by": self._by, "at": iso_time(self._time), **entry})

    def _save(self, incident: Incident, entry: dict[str, object]) -> Incident:
        incident.edit += 1
        for run in incident.runs:
            run.held = True
        incident.locate()
        if (pin := incident.review.pin) and pin.measured is None and incident.measured:
            incident.review = replace(incident.review, pin=replace(pin, measured=incident.measured.position))
        self._log(incident.id, entry)
        self._stored.save(incident)
        return incident


def _describe(entry: HistoryEntry) -> str:
    """Put an edit in words, for a colleague whose own edit came too late."""
    detail = entry.get("reason") or entry.get("team") or entry.get("undid")
    action = f"{entry['action']} ({detail})" if detail else entry["action"]
    return f"{action} by {entry['by']} at {entry['at'][11:19]} UTC"


def _take(incident: Incident, run_keys: list[str]) -> list[Run]:
    taken = [run for run in incident.runs if run.key in run_keys]
    incident.runs = [run for run in incident.runs if run.key not in run_keys]
    return taken
