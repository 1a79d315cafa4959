"""What coordinators have decided about an incident. Only `skysweep.search.review` changes it."""

from typing import Literal

from msgspec import Struct

from skysweep.geo.earth import Position

Status = Literal["new", "confirmed", "dismissed", "assigned", "rescued"]
Reason = Literal["object", "own_team", "animal", "other"]


class Note(Struct, frozen=True):
    by: str
    at: str
    text: str


class Pin(Struct, frozen=True):
    """A position given by hand."""

    position: Position
    error_m: float
    measured: Position | None = None
    """Where the drones put the person at the time."""
    reported: bool = False
    """Whether it was given with no drone's fix to correct, so that a better fix may replace it."""


class Likeness(Struct, frozen=True):
    """How the thing looked to the drones when it was dismissed or rescued."""

    score: float
    alert: bool
    sizes_m: tuple[float, float] | None
    """Its least and greatest size, over its runs."""


class Review(Struct, frozen=True, omit_defaults=True):
    status: Status = "new"
    reason: Reason | None = None
    team: str | None = None
    notes: tuple[Note, ...] = ()
    pin: Pin | None = None
    likeness: Likeness | None = None
    added_at: float | None = None
    """The Unix time at which it was added by hand."""
    other_pins: tuple[Pin, ...] = ()
    """Earlier pins that `pin` has replaced on the map."""

    @property
    def closed(self) -> bool:
        """Whether nobody will look at it again, so that a person merged into it would be lost."""
        return self.status in ("dismissed", "rescued")
