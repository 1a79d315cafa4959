"""What each action makes of an incident's review."""

from msgspec.structs import replace

from skysweep.core.errors import ConflictError, InputError
from skysweep.geo.earth import Position
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.verdict import Note, Pin, Review, Status
from skysweep.search.review.actions import Assign, Dismiss, Placed, SetStatus
from skysweep.search.tracking.suppression import likeness

MAX_NOTES = 100

_STATUSES: dict[str, Status] = {
    "reopen": "new",
    "dismiss": "dismissed",
    "confirm": "confirmed",
    "assign": "assigned",
    "rescue": "rescued",
}
_PRECEDENCE = list(_STATUSES.values())
"""When two open or two closed incidents merge, the status that is later in this list wins."""


def judged(incident: Incident, action: SetStatus | Dismiss | Assign) -> Review:
    """Give the review a new status. Only a rescue keeps the team that was assigned."""
    team = incident.review.team if action.action == "rescue" else None
    reason = action.reason if isinstance(action, Dismiss) else None
    return replace(
        incident.review,
        status=_STATUSES[action.action],
        reason=reason,
        team=action.team if isinstance(action, Assign) else team,
        likeness=likeness(incident.runs) if action.action in ("dismiss", "rescue") else None,
    )


def noted(review: Review, note: Note) -> Review:
    if len(review.notes) >= MAX_NOTES:
        raise InputError(f"an incident can have at most {MAX_NOTES} notes")
    return replace(review, notes=(*review.notes, note))


def pinned(incident: Incident, where: Placed) -> Review:
    """Move the marker. A pin that the map was not showing stays among the other positions."""
    review = incident.review
    unused = (review.pin,) if review.pin and not incident.shown_pin else ()
    pin = Pin(Position(where.latitude, where.longitude), where.error_m, reported=not incident.tracked)
    return replace(review, pin=pin, other_pins=review.other_pins + unused)


def combined(target: Incident, source: Incident, close: bool) -> Review:
    """The review of `target` once it has the runs of `source`. An open one stays open, unless `close`."""
    ours, theirs = target.review, source.review
    if ours.status == theirs.status == "assigned" and ours.team != theirs.team:
        raise ConflictError(
            f"{ours.team} is going to {target.id} and {theirs.team} to {source.id}: reassign one first"
        )
    if close and not (ours.closed or theirs.closed):
        raise ConflictError(
            f"neither {source.id} nor {target.id} is dismissed or rescued: merge without `close`"
        )
    lead = max(ours, theirs, key=lambda review: (review.closed == close, _PRECEDENCE.index(review.status)))
    # A correction of the drones comes before a report, and then the smaller radius.
    pins = sorted([*_pin(target), *_pin(source)], key=lambda pin: (pin.reported, pin.error_m))
    return replace(
        lead,
        likeness=likeness(target.runs + source.runs) if close else lead.likeness,
        notes=tuple(sorted(ours.notes + theirs.notes, key=lambda note: note.at)),
        pin=pins[0] if pins else None,
        other_pins=(*pins[1:], *ours.other_pins, *theirs.other_pins),
        added_at=ours.added_at or theirs.added_at,
    )


def _pin(incident: Incident) -> list[Pin]:
    """Prepare its pin for a merge. An untracked incident's pin is a report, even if not stored as one."""
    pin = incident.review.pin
    if pin and not incident.tracked:
        pin = replace(pin, measured=None, reported=True)
    return [pin] if pin else []
