"""The queues of incidents that wait for a second opinion or a posture."""

from collections.abc import Callable

from skysweep.core.errors import MissingError
from skysweep.search.incidents.examination import WANTED, Examination, wait_score
from skysweep.search.incidents.incident import Incident
from skysweep.search.store import keys
from skysweep.search.store.incidents import queue_records, read_incident
from skysweep.search.store.section import StoreSection
from skysweep.search.store.transaction import Transaction, transact


class ExaminationStore(StoreSection):
    def first(self, queue: Examination) -> int | None:
        return next(map(int, self._call("ZRANGE", keys.due(queue), -1, -1)), None)

    def count(self, queue: Examination) -> int:
        return self._redis.zcard(keys.due(queue))

    def record(self, queue: Examination, number: int, change: Callable[[Incident], bool]) -> bool:
        """Take the incident off the queue, and store it if `change` says that it changed it.

        Returns False, having done neither, if the operation is closed.
        """

        def attempt(transaction: Transaction) -> bool:
            if transaction.read(("HGET", keys.OPERATION, "state"))[0] == b"closed":
                return False
            transaction.pipe.zrem(keys.due(queue), number)
            try:
                incident = read_incident(transaction, number)
            except MissingError:
                return True
            if change(incident):
                queue_records(transaction.pipe, [incident], [incident])
            if runs := WANTED[queue](incident):  # It was seen again while it was being examined.
                transaction.pipe.zadd(keys.due(queue), {str(incident.id): wait_score(incident, queue, runs)})
            return True

        return transact(self._redis, attempt)

    def clear(self) -> None:
        """Empty the queues, and delete the glimpses that were kept for them."""
        self._redis.delete(*map(keys.due, WANTED), *self._redis.scan_iter(keys.GLIMPSE_PREFIX + "*", 10_000))
