"""The operation's search areas, each as GeoJSON text."""

from collections.abc import Callable

from skysweep.core.errors import MissingError
from skysweep.search.store import keys
from skysweep.search.store.events import queue_event
from skysweep.search.store.section import StoreSection, queue_commands
from skysweep.search.store.transaction import Transaction, transact


class AreaStore(StoreSection):
    def all(self) -> list[bytes]:
        return list(self._call("HVALS", keys.AREAS))

    def get(self, number: int) -> bytes:
        if (record := self._field(keys.AREAS, str(number))) is None:
            raise MissingError(f"there is no area {number}")
        return record

    def add(self, build: Callable[[int, list[bytes]], list[bytes]]) -> list[bytes]:
        """Store all that `build` makes, or none. It is given the first free number and the present areas."""

        def attempt(transaction: Transaction) -> list[bytes]:
            last, present = transaction.read(("GET", keys.LAST_AREA), ("HVALS", keys.AREAS))
            for number, record in enumerate(records := build(int(last) + 1, present), int(last) + 1):
                queue_commands(transaction.pipe, ("HSET", keys.AREAS, number, record))
            transaction.pipe.incrby(keys.LAST_AREA, len(records))
            queue_event(transaction.pipe, "area", {})
            return records

        return transact(self._redis, attempt)

    def delete(self, number: int) -> None:
        def attempt(transaction: Transaction) -> None:
            if not transaction.read(("HEXISTS", keys.AREAS, str(number)))[0]:
                raise MissingError(f"there is no area {number}")
            transaction.pipe.hdel(keys.AREAS, str(number))
            queue_event(transaction.pipe, "area", {})

        transact(self._redis, attempt)
