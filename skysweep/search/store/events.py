"""The stream of changes that the API's listeners follow."""

from typing import Any

from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.section import Batch

KEPT_EVENTS = 10_000


def queue_event(batch: Batch, kind: str, content: dict[str, Any] | bytes) -> None:
    """`content` may be JSON already."""
    data = content if isinstance(content, bytes) else encode(content)
    command = "XADD", keys.EVENTS, "MAXLEN", "~", KEPT_EVENTS, "*", "type", kind, "data", data
    batch.execute_command(*command)  # type: ignore[no-untyped-call]
