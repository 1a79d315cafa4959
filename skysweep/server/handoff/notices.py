"""What other systems are told of a confirmed person, and which of it a receiver has yet to hear."""

import math
import time
import uuid
from typing import Literal

import msgspec

from skysweep.core.errors import MissingError
from skysweep.search.incidents.incident import Incident, iso_time
from skysweep.search.store.store import Store

FORMAT_VERSION = 1
SENT_STATUSES = ("confirmed", "assigned", "rescued")

POLL_S = 0.5
TIMEOUT_S = 10

Cause = Literal["dismissed", "undone", "merged", "operation_ended"]


class Notice(msgspec.Struct, frozen=True):
    """It holds no picture or notes, and is rounded so that a drone hovering there sends nothing new."""

    uid: str
    id: int
    status: str
    team: str | None
    latitude: float | None
    longitude: float | None
    error_m: int | None
    last_seen: str
    by_hand: bool
    simulated: bool

    @classmethod
    def of(cls, incident: Incident, uid: str) -> "Notice":
        place = incident.place
        return cls(
            uid=uid,
            id=incident.id,
            status=incident.status,
            team=incident.review.team,
            latitude=round(place.position.latitude, 5) if place else None,
            longitude=round(place.position.longitude, 5) if place else None,
            error_m=math.ceil(place.error_m) if place else None,
            last_seen=iso_time(incident.last_seen // 60 * 60),
            by_hand=incident.by_hand,
            simulated=incident.simulated,
        )


class Retraction(msgspec.Struct, frozen=True):
    uid: str
    id: int
    cause: Cause
    merged_into: int | None = None


class Delivery(msgspec.Struct):
    """The latest word to one receiver about one incident: a notice or a retraction."""

    sequence: int
    at: float
    id: str
    notice: Notice | None = None
    retraction: Retraction | None = None
    done: bool = False
    version: int = FORMAT_VERSION

    @property
    def subject(self) -> Notice | Retraction:
        subject = self.notice or self.retraction
        assert subject is not None
        return subject


def _uid_prefix(store: Store) -> str:
    return f"skysweep-{store.operation.current().id}-"


def _wanted(store: Store) -> list[Notice]:
    """What every receiver should now hold."""
    prefix, ids = _uid_prefix(store), store.confirmed_ids()
    incidents = store.incidents(ids)
    if (prefix, ids) != (_uid_prefix(store), store.confirmed_ids()):  # A merge, say, came between the reads.
        return _wanted(store)
    return [Notice.of(each, f"{prefix}{each.id}") for each in incidents if each.status in SENT_STATUSES]


class DeliveryLog:
    """Each delivery is stored before it is sent, so that whatever a receiver may have heard can be retracted.

    It belongs to the server, and so outlives the operation whose markers it must take down.
    """

    def __init__(self, store: Store, address: str) -> None:
        self._store, self._address = store, address

    def update(self) -> list[Delivery]:
        """Record how the incidents differ from the last word on each, and give every delivery in order."""
        wanted = _wanted(self._store)
        stored = (
            msgspec.json.decode(each, type=Delivery) for each in self._store.handoff.deliveries(self._address)
        )
        deliveries, uids = {each.subject.uid: each for each in stored}, {each.uid for each in wanted}
        changes: list[Notice | Retraction] = [
            each for each in wanted if each.uid not in deliveries or deliveries[each.uid].notice != each
        ]
        gone = [each.notice for each in deliveries.values() if each.notice and each.notice.uid not in uids]
        for change in sorted([*changes, *map(self._retraction, gone)], key=self._order):
            sequence = self._store.handoff.next_sequence()
            delivery = Delivery(sequence, time.time(), uuid.uuid4().hex)
            if isinstance(change, Notice):
                delivery.notice = change
            else:
                delivery.retraction = change
            deliveries[change.uid] = delivery
            self.save(delivery)
        return sorted(deliveries.values(), key=lambda each: each.sequence)

    def save(self, delivery: Delivery) -> None:
        self._store.handoff.save(self._address, delivery.subject.uid, msgspec.json.encode(delivery))

    def forget(self, delivery: Delivery) -> None:
        self._store.handoff.forget(self._address, delivery.subject.uid)

    def _order(self, change: Notice | Retraction) -> tuple[bool, str]:
        """Sort by time of edit. Someone merged into another goes last, so as never to be off the map."""
        edits = self._store.reviews.history(change.id)
        cause = change.cause if isinstance(change, Retraction) else None
        return cause == "merged", edits[-1]["at"] if edits and cause != "operation_ended" else ""

    def _retraction(self, notice: Notice) -> Retraction:
        uid, number = notice.uid, notice.id
        if not uid.startswith(_uid_prefix(self._store)):
            return Retraction(uid, number, "operation_ended")
        try:
            now = self._store.incident(number)
        except MissingError:
            return Retraction(uid, number, "undone")
        if now.id != number:
            return Retraction(uid, number, "merged", now.id)
        return Retraction(uid, number, "dismissed" if now.status == "dismissed" else "undone")
