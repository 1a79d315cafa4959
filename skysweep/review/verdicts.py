"""What each action makes of an incident's review."""

from msgspec.structs import replace

from skysweep.errors import ConflictError, InputError
from skysweep.geo.earth import Position
from skysweep.incidents.incident import Incident
from skysweep.incidents.suppression import likeness
from skysweep.incidents.verdict import Note, Pin, Review, Status
from skysweep.review.actions import Assign, Dismiss, Placed, SetStatus

MAX_NOTES = 100

_STATUSES: dict[str, Status] = {
    "reopen": "new",
    "dismiss": "dismissed",
    "confirm": "confirmed",
    "assign": "assigned",
    "rescue": "rescued",
}
_PRECEDENCE = list(_STATUSES.values())
"""A merge keeps the later of two, so that it never dismisses someone who was confirmed."""


def judged(incident: Incident, action: SetStatus | Dismiss | Assign) -> Review:
    """With a new status. Only a rescue keeps the team."""
    team = incident.review.team if action.action == "rescue" else None
    reason = action.reason if isinstance(action, Dismiss) else None
    return replace(
        incident.review,
        status=_STATUSES[action.action],
        reason=reason,
        team=action.team if isinstance(action, Assign) else team,
        likeness=likeness(incident) if reason == "object" else None,
    )


def noted(review: Review, note: Note) -> Review:
    if len(review.notes) >= MAX_NOTES:
        raise InputError(f"an incident can have at most {MAX_NOTES} notes")
    return replace(review, notes=(*review.notes, note))


def pinned(review: Review, where: Placed) -> Review:
    return replace(review, pin=Pin(Position(where.latitude, where.longitude), where.error_m))


def combined(target: Incident, source: Incident) -> Review:
    """Of `target`, once it has the runs of `source`."""
    ours, theirs = target.review, source.review
    if ours.status == theirs.status == "assigned" and ours.team != theirs.team:
        raise ConflictError(
            f"{ours.team} is going to {target.id} and {theirs.team} to {source.id}: reassign one first"
        )
    lead = max(ours, theirs, key=lambda review: _PRECEDENCE.index(review.status))
    return replace(
        lead,
        notes=tuple(sorted(ours.notes + theirs.notes, key=lambda note: note.at)),
        pin=ours.pin or (None if target.place else theirs.pin),
        added_at=ours.added_at or theirs.added_at,
    )
