"""An incident as it is put in words for someone who has no map in front of them."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

from skysweep.incidents.incident import Incident, rank
from skysweep.review.coordinates import Coordinates, formats

Group = Literal["assigned", "confirmed", "alert", "rescued", "weak", "dismissed"]

TITLES: dict[Group, str] = {
    "confirmed": "Confirmed, no team yet",
    "assigned": "Assigned to a team",
    "alert": "Unreviewed alerts",
    "rescued": "Rescued",
    "weak": "Weak sightings, unreviewed",
    "dismissed": "Dismissed",
}
"""In the order of urgency."""

TO_GO_TO: tuple[Group, ...] = ("confirmed", "assigned", "alert")

_LABELS: dict[Group, str] = {"confirmed": "PERSON", "assigned": "PERSON", "alert": "UNCHECKED"}


def local_time(time: float, zone: ZoneInfo | None) -> datetime:
    """With no zone, in this machine's."""
    return datetime.fromtimestamp(int(time), UTC).astimezone(zone)


@dataclass
class Entry:
    incident: Incident
    zone: ZoneInfo | None

    @cached_property
    def group(self) -> Group:
        if (status := self.incident.status) != "new":
            return status
        return "alert" if self.incident.alert else "weak"

    @property
    def simulated(self) -> bool:
        return any(run.simulated for run in self.incident.runs)

    @property
    def drones(self) -> list[str]:
        return sorted({drone for run in self.incident.runs for drone in run.drones})

    @property
    def name(self) -> str:
        """A GPS unit may show only this, cut to 14 letters, so it has the radio number and the verdict."""
        return f"{'SIM ' * self.simulated}{self.incident.id} {_LABELS.get(self.group, self.group.upper())}"

    @cached_property
    def coordinates(self) -> Coordinates | None:
        return formats(self.incident.position) if self.incident.position else None

    @property
    def verdict(self) -> str:
        review = self.incident.review
        return {
            "confirmed": "Confirmed person, no team yet",
            "assigned": f"Confirmed person, assigned to {review.team}",
            "alert": "Not yet reviewed: may not be a person",
            "rescued": f"Rescued by {review.team}" if review.team else "Rescued",
            "weak": "Weak sighting, not reviewed",
            "dismissed": f"Dismissed: {(review.reason or 'other').replace('_', ' ')}",
        }[self.group]

    def clock(self, time: float | str) -> str:
        """A Unix or an ISO time in the chosen zone."""
        seconds = datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
        return f"{local_time(seconds, self.zone):%Y-%m-%d %H:%M %Z}"

    @property
    def description(self) -> str:
        incident, place = self.incident, self.incident.place
        seen = (
            f"by {', '.join(self.drones)}, confidence {incident.confidence:.0%}" if self.drones else "by hand"
        )
        lines = [
            "SIMULATED: nobody is there" if self.simulated else "",
            self.verdict,
            f"Within {math.ceil(place.error_m)} m, nine times in ten" if place else "No position",
            "Was moving when last seen" if place and place.velocity_m_s else "",
            f"{'Last seen' if self.drones else 'Added'} {self.clock(incident.last_seen)} {seen}",
            *(place.caveats if place else ()),
            *(f"{note.by}, {self.clock(note.at)}: {note.text}" for note in incident.review.notes),
        ]
        return "\n".join(filter(None, lines))


def entries_of(incidents: list[Incident], zone: ZoneInfo | None) -> list[Entry]:
    """The most urgent group first, and the strongest first in each."""
    order = {group: place for place, group in enumerate(TITLES)}
    return sorted(
        (Entry(incident, zone) for incident in incidents),
        key=lambda each: (order[each.group], rank(each.incident.id, True, each.incident.confidence)),
    )
