"""An incident as it is put in words for someone who has no map in front of them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

from skysweep.geo.coordinates import Coordinates, formats
from skysweep.geo.earth import distance_m
from skysweep.search.incidents.activity import URGENT
from skysweep.search.incidents.feature import picture_url
from skysweep.search.incidents.incident import Incident, rank
from skysweep.search.store.store import Store

Group = Literal["assigned", "confirmed", "alert", "rescued", "weak", "dismissed"]

TITLES: dict[Group, str] = {
    "confirmed": "Confirmed, no team yet",
    "assigned": "Assigned to a team",
    "alert": "Unreviewed alerts",
    "rescued": "Rescued",
    "weak": "Weak sightings, unreviewed",
    "dismissed": "Dismissed",
}
"""The groups come in order of urgency."""

COLOURS_RGB: dict[Group, str] = {"confirmed": "c4122f", "assigned": "0061a8", "alert": "e69f00"}
"""Only the groups that a team may have to walk to have a colour, since no other is put on a map."""

_LABELS: dict[Group, str] = {"confirmed": "PERSON", "assigned": "PERSON", "alert": "UNCHECKED"}


def local_time(when: float | str, zone: ZoneInfo | None) -> datetime:
    """Convert a Unix or ISO time, to the second. With no zone, this machine's is used."""
    moment = datetime.fromisoformat(when) if isinstance(when, str) else datetime.fromtimestamp(when, UTC)
    return moment.replace(microsecond=0).astimezone(zone)


def clock(when: float | str, zone: ZoneInfo | None) -> str:
    return f"{local_time(when, zone):%Y-%m-%d %H:%M %Z}"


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
    def name(self) -> str:
        """A GPS unit may show only this, cut to 14 letters, so it has the radio number and the verdict."""
        label = _LABELS.get(self.group, self.group.upper())
        return f"{'SIM ' * self.incident.simulated}{self.incident.id} {label}"

    @cached_property
    def coordinates(self) -> Coordinates | None:
        return formats(self.incident.position) if self.incident.position else None

    @property
    def verdict(self) -> str:
        review = self.incident.review
        return {
            "confirmed": "Confirmed person, no team yet",
            "assigned": f"Confirmed person, assigned to {review.team}",
            "alert": "Added by hand, not confirmed"
            if self.incident.by_hand
            else "Not reviewed: may not be a person",
            "rescued": f"Rescued by {review.team}" if review.team else "Rescued",
            "weak": "Weak sighting, not reviewed",
            "dismissed": f"Dismissed: {(review.reason or 'other').replace('_', ' ')}",
        }[self.group]

    @property
    def notes(self) -> list[str]:
        return [f"{note.by}, {clock(note.at, self.zone)}: {note.text}" for note in self.incident.review.notes]

    @property
    def other_positions(self) -> list[str]:
        marker = self.incident.position
        return [
            f"Also placed by {'the drones' if each.source == 'drones' else 'hand'} at "
            f"{formats(each.position)['decimal']}, within {math.ceil(each.error_m)} m: "
            f"{math.ceil(distance_m(each.position, marker))} m away"
            for each in self.incident.other_positions
            if marker
        ]

    @property
    def error_m(self) -> int | None:
        return math.ceil(self.incident.place.error_m) if self.incident.place else None

    @property
    def activity(self) -> str:
        """The wording is hedged, since a team may act on it."""
        return "" if (activity := self.incident.activity) == "unknown" else f"Seemed to be {activity}"

    @property
    def description(self) -> str:
        incident, place, drones = self.incident, self.incident.place, self.incident.drones
        seen = f"by {', '.join(drones)}, confidence {incident.confidence:.0%}" if drones else "by hand"
        lines = [
            "SIMULATED: nobody is there" if incident.simulated else "",
            self.verdict,
            f"Within {self.error_m} m, nine times in ten" if place else "No position",
            "Was moving when last seen" if place and place.velocity_m_s else "",
            self.activity,
            f"{'Last seen' if drones else 'Added'} {clock(incident.last_seen, self.zone)} {seen}",
            *(place.caveats if place else ()),
            *self.other_positions,
            *self.notes,
        ]
        return "\n".join(filter(None, lines))


def _urgency(incident: Incident) -> float:
    return rank(incident.id, incident.alert, incident.confidence, incident.activity in URGENT)


class Snapshot:
    """An operation at one moment, from which every export is written."""

    def __init__(self, store: Store, time_zone: str = "") -> None:
        self.store, self.operation, self.taken_at = store, store.operation.current(), time.time()
        self.zone = ZoneInfo(name) if (name := time_zone or self.operation.time_zone) else None
        self.incidents = sorted(store.incidents(), key=_urgency)
        self.groups: dict[Group, list[Entry]] = {group: [] for group in TITLES}
        for entry in (Entry(incident, self.zone) for incident in self.incidents):
            self.groups[entry.group].append(entry)
        self.open = [entry for group in COLOURS_RGB for entry in self.groups[group]]
        """The incidents that a team may have to walk to."""
        self.picture_link: Callable[[int], str] = picture_url
        """Gives the address of an incident's picture. `scan` points it at the files that it writes."""
