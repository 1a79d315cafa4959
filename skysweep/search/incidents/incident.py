"""One person on the map."""

import time
from functools import lru_cache

import msgspec

from skysweep.geo.earth import Position
from skysweep.search.incidents import evidence
from skysweep.search.incidents.activity import Activity, activity
from skysweep.search.incidents.looks import Look
from skysweep.search.incidents.placing import OtherPosition, Place, gives_way, pinned, place, weight
from skysweep.search.incidents.run import Run
from skysweep.search.incidents.verdict import Pin, Review, Status

_MAX_RUNS = 10
_URGENT_WEAK_BONUS = 0.2


@lru_cache(4096)  # Each look gives the same few times to several incidents.
def iso_time(time_s: float) -> str:
    """A Unix time as ISO 8601, in UTC."""
    seconds, microseconds = divmod(round(time_s * 1e6), 1_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds // 1000:03}Z"


class Incident(msgspec.Struct, omit_defaults=True):
    id: int
    revision: int = 0
    misses: int = 0
    """How many frames showed its place and nobody there."""
    runs: list[Run] = []
    """The list is empty only for an incident that was added by hand."""
    measured: Place | None = None
    """Where the drones put it."""
    review: Review = Review()
    edit: int = 0
    """How many times coordinators have changed it."""
    undoable: int = 0

    @staticmethod
    def decode(record: bytes) -> "Incident":
        return _DECODER.decode(record)

    def encode(self) -> bytes:
        return _ENCODER.encode(self)

    @property
    def status(self) -> Status:
        return self.review.status

    @property
    def by_hand(self) -> bool:
        return self.review.added_at is not None

    @property
    def place(self) -> Place | None:
        """Where the map shows it."""
        return pinned(pin, self.measured) if (pin := self.shown_pin) else self.measured

    @property
    def tracked(self) -> bool:
        """Whether a drone has fixed its position, and not merely its neighbourhood."""
        return any(run.track for run in self.runs)

    @property
    def shown_pin(self) -> Pin | None:
        """The pin that the map shows, which is none if the drones' position is better."""
        pin = self.review.pin
        return None if pin and self.measured and gives_way(pin, self.measured, self.tracked) else pin

    @property
    def other_positions(self) -> list[OtherPosition]:
        """Every position that it has, but for the one that the map shows."""
        if self.review.pin is None:
            return []
        unused = self.review.other_pins if self.shown_pin else (self.review.pin, *self.review.other_pins)
        others = [OtherPosition("hand", pin.position, pin.error_m) for pin in unused]
        if self.shown_pin and self.measured:
            others.insert(0, OtherPosition("drones", self.measured.position, self.measured.error_m))
        return others

    @property
    def position(self) -> Position | None:
        return marker.position if (marker := self.place) else None

    @property
    def alert(self) -> bool:
        trusted = self.status in ("confirmed", "assigned", "rescued")
        return any(run.alert and (trusted or not run.doubted) for run in self.runs) or self.by_hand

    @property
    def shift(self) -> float | None:
        """What its most favourable second opinion adds to the log odds of a person."""
        shifts = [run.opinion.shift for run in self.runs if run.opinion and run.opinion.shift is not None]
        return max(shifts, default=None)

    @property
    def activity(self) -> Activity:
        return activity(self.runs, self.measured.velocity_m_s if self.measured else None)

    @property
    def sightings(self) -> int:
        return sum(run.sightings for run in self.runs)

    @property
    def drones(self) -> list[str]:
        return sorted({drone for run in self.runs for drone in run.drones})

    @property
    def simulated(self) -> bool:
        return any(run.simulated for run in self.runs)

    @property
    def first_seen(self) -> float:
        return min((run.first_seen for run in self.runs), default=self.review.added_at or 0.0)

    @property
    def last_seen(self) -> float:
        return max((run.last_seen for run in self.runs), default=self.review.added_at or 0.0)

    @property
    def best_run(self) -> Run | None:
        return max(self.runs, key=lambda run: run.best.score, default=None)

    @property
    def confidence(self) -> float:
        return self.confidence_with(self.shift or 0.0)

    def confidence_with(self, shift: float) -> float:
        if self.by_hand:
            return 1.0
        scores = sorted([score for run in self.runs for score in run.scores], reverse=True)
        return evidence.confidence(scores[: evidence.KEPT_SCORES], self.sightings, self.misses, shift)

    def weigh(self, alert_confidence: float) -> None:
        """Raise its alert if the evidence is enough. Only a second opinion can lower it again."""
        if self.review.closed or not (best := self.best_run):
            return
        for run in self.runs:  # One clear look is enough, whatever the others missed.
            run.alert |= run.best.score >= alert_confidence
        shift = self.shift or 0.0
        if not any(run.alert for run in self.runs):
            best.alert = self.confidence_with(max(shift, 0.0)) >= alert_confidence
        left = max(self.confidence_with(shift), evidence.confidence([best.best.score], 1, 0, shift))
        judged = all(run.is_judged for run in self.runs if run.alert or run is best)
        doubted = shift < 0 and judged and left < alert_confidence
        for run in self.runs:
            run.doubted = doubted

    def runs_for(self, look: Look) -> list[Run]:
        """Find the located runs that this look continues: one, unless a coordinator has merged several."""
        going = [run for run in self.runs if run.track and run.continues_in(look)]
        if self.review.reason == "object":  # A dismissed object stays as judged, to compare new runs with.
            going = [run for run in going if not run.held]
        return [run for run in going[:-1] if run.held and run.recording == look.recording.id] + going[-1:]

    def locate(self) -> None:
        self.measured = place(self.runs) if self.runs else None

    def shed_run(self) -> Run | None:
        """Fold a weak old run into the best and return it, so that often-flown ground stays cheap."""
        if len(self.runs) <= _MAX_RUNS or len(free := [r for r in self.runs if not r.held]) <= _MAX_RUNS:
            return None
        best = max(free, key=lambda run: run.best.score)
        older = sorted(free, key=lambda run: run.last_seen)[: _MAX_RUNS // 2]
        weakest = min((run for run in older if run is not best), key=weight)
        self.runs.remove(weakest)
        best.absorb(weakest)
        return weakest


_DECODER = msgspec.msgpack.Decoder(Incident)
_ENCODER = msgspec.msgpack.Encoder(enc_hook=float)


def rank(incident: int, alert: bool, confidence: float, urgent: bool = False) -> float:
    """Sort urgent alerts first, then other alerts, then the rest; each by confidence and then by id.

    Rocks lie still too, so a weak incident that seems urgent rises only so far.
    """
    if urgent and not alert:
        confidence = min(confidence + _URGENT_WEAK_BONUS, 1.0)
    return ((-2000 * urgent if alert else 2000) + 1000 - round(confidence * 1000)) * 1e10 + incident
