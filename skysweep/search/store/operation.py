"""The server's current operation: its name, and whether it is open."""

import secrets
import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from skysweep.footage.transport.messages import Name
from skysweep.search.store import keys
from skysweep.search.store.events import queue_event
from skysweep.search.store.section import Batch, StoreSection

_IN_TRANSIT_S = 10.0
"""Live video that is on its way when an operation ends goes to the next, and so is analysed somewhere."""


def _known_zone(name: str) -> str:
    if name and name not in zoneinfo.available_timezones():
        raise ValueError("expected an IANA time zone, such as Europe/Zagreb")
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Operation(BaseModel):
    """One search. While it is closed, nothing is analysed and nothing can be edited."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    id: str = Field(default_factory=lambda: secrets.token_hex(6), pattern=r"^[\w-]{1,64}$")
    name: Name = "Search"
    state: Literal["open", "closed"] = "open"
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    time_zone: str = ""
    """An IANA name for reports and for drones' clocks, or empty if none was chosen."""

    @property
    def stage(self) -> str:
        """Changes whenever the ingest actors must start or stop."""
        return f"{self.id}:{self.state}"


class OpenArchive(NamedTuple):
    written_at: str
    event: bytes
    """The newest event when it was opened. Any later one is an edit that must be saved."""


class OperationStore(StoreSection):
    def current(self) -> Operation:
        """A server that has no operation gets one."""
        if len(fields := self._call("HGETALL", keys.OPERATION)) < len(Operation.model_fields):
            with self._redis.pipeline() as batch:
                for field, value in Operation().model_dump(mode="json").items():
                    batch.hsetnx(keys.OPERATION, field, value)
                batch.hgetall(keys.OPERATION)
                fields = batch.execute()[-1]
        return Operation.model_validate({field.decode(): value.decode() for field, value in fields.items()})

    def is_closed(self) -> bool:
        return self._field(keys.OPERATION, "state") == b"closed"

    def save(self, operation: Operation) -> None:
        with self._redis.pipeline() as batch:
            queue_operation(batch, operation)
            batch.execute()

    def change(self, **changes: str) -> Operation:
        self.save(operation := self.current().model_copy(update=changes))
        return operation

    def earlier_search(self) -> tuple[float, float]:
        """The Unix times between which the operation before this one ran; zeros if there was none."""
        began_at, ended_at = map(float, (self._call("GET", keys.EARLIER_SEARCH) or b"0 0").split())
        return began_at, ended_at

    def last_event(self) -> bytes:
        """The id of the newest event, which changes with every edit."""
        return bytes(self._call("XREVRANGE", keys.EVENTS, "+", "-", "COUNT", 1)[0][0])

    def review(self) -> OpenArchive | None:
        """The archive that `skysweep review` has loaded into this store and not yet saved, if any."""
        written_at, event = self._call("HMGET", keys.REVIEW, "written_at", "event")
        return OpenArchive(written_at.decode(), event) if event else None

    def begin_review(self, written_at: str) -> None:
        self._redis.hset(keys.REVIEW, mapping={"written_at": written_at, "event": self.last_event()})

    def end_review(self) -> None:
        self._redis.delete(keys.REVIEW)


def queue_operation(batch: Batch, operation: Operation) -> None:
    fields: dict[Any, str] = operation.model_dump(mode="json")
    batch.hset(keys.OPERATION, mapping=fields)
    queue_event(batch, "operation", fields)


def queue_earlier_search(batch: Batch, earlier: Operation, ended_at: float) -> None:
    batch.set(keys.EARLIER_SEARCH, f"{earlier.started_at.timestamp()} {ended_at - _IN_TRANSIT_S}")
