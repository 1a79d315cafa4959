"""The server's current operation: its name, and whether it is open."""

import secrets
import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from skysweep.footage.transport.messages import Name
from skysweep.search.store import keys
from skysweep.search.store.events import queue_event

_EARLIER = "skysweep:server:earlier-search"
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


def current_operation(redis: Any) -> Operation:
    """A server that has none gets one."""
    if len(fields := redis.hgetall(keys.OPERATION)) < len(Operation.model_fields):
        with redis.pipeline() as pipe:
            for field, value in Operation().model_dump(mode="json").items():
                pipe.hsetnx(keys.OPERATION, field, value)
            fields = pipe.hgetall(keys.OPERATION).execute()[-1]
    return Operation.model_validate({field.decode(): value.decode() for field, value in fields.items()})


def is_closed(redis: Any) -> bool:
    return bool(redis.hget(keys.OPERATION, "state") == b"closed")


def queue_operation(pipe: Any, operation: Operation) -> None:
    """Add the writing of the operation and its event to a transaction."""
    fields = operation.model_dump(mode="json")
    pipe.hset(keys.OPERATION, mapping=fields)
    queue_event(pipe, "operation", fields)


def change_operation(redis: Any, **changes: str) -> Operation:
    operation = current_operation(redis).model_copy(update=changes)
    with redis.pipeline() as pipe:
        queue_operation(pipe, operation)
        pipe.execute()
    return operation


def earlier_search(redis: Any) -> tuple[float, float]:
    """The Unix times between which the operation before this one ran; zeros if there was none."""
    began_at, ended_at = map(float, (redis.get(_EARLIER) or b"0 0").split())
    return began_at, ended_at


def queue_earlier_search(pipe: Any, earlier: Operation, ended_at: float) -> None:
    pipe.set(_EARLIER, f"{earlier.started_at.timestamp()} {ended_at - _IN_TRANSIT_S}")
