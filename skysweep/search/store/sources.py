"""The registered drones and the state of their links, as the JSON that `sources.registry` writes."""

from collections.abc import Callable

from skysweep.search.store import keys
from skysweep.search.store.events import queue_event
from skysweep.search.store.section import Batch, StoreSection

_STATUS_KEPT_S = 15


class SourceStore(StoreSection):
    def all(self) -> list[bytes]:
        return list(self._call("HVALS", keys.SOURCES))

    def change(self, plan: Callable[[], dict[str, str | None]]) -> None:
        """Store the records that `plan` returns, deleting each None. It is called again after a conflict."""

        def attempt(batch: Batch) -> None:
            changes = plan()
            batch.multi()
            for drone, record in changes.items():
                if record is None:
                    batch.hdel(keys.SOURCES, drone)
                else:
                    batch.hset(keys.SOURCES, drone, record)
            if changes:  # The event makes open pages fetch the list of drones again.
                queue_event(batch, "reset", {})

        self._redis.transaction(attempt, keys.SOURCES)

    def status(self) -> bytes | None:
        status: bytes | None = self._call("GET", keys.SOURCE_STATUS)
        return status

    def set_status(self, status: str) -> None:
        self._redis.set(keys.SOURCE_STATUS, status, ex=_STATUS_KEPT_S)
