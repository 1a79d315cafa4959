"""The store of one operation: its incidents and drones, and a section for each other subject."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from redis import Redis

from skysweep.core.redis_client import redis_errors
from skysweep.search.incidents.drone import Drone
from skysweep.search.incidents.incident import Incident, rank
from skysweep.search.store import keys
from skysweep.search.store.alarms import AlarmStore
from skysweep.search.store.areas import AreaStore
from skysweep.search.store.backlog import BacklogStore
from skysweep.search.store.contents import ContentStore
from skysweep.search.store.coverage import CoverageStore
from skysweep.search.store.drones import decode_drone, queue_drone
from skysweep.search.store.editions import EditionStore
from skysweep.search.store.examinations import ExaminationStore
from skysweep.search.store.handoff import HandoffStore
from skysweep.search.store.incidents import read_incident
from skysweep.search.store.leases import LeaseStore
from skysweep.search.store.media import MediaStore
from skysweep.search.store.merges import MergeStore
from skysweep.search.store.migrations import migrate
from skysweep.search.store.operation import OperationStore
from skysweep.search.store.progress import ProgressStore
from skysweep.search.store.queries import QueryStore
from skysweep.search.store.reviews import ReviewStore
from skysweep.search.store.section import Batch, StoreSection
from skysweep.search.store.sources import SourceStore
from skysweep.search.store.stats import StatsStore
from skysweep.search.store.tokens import TokenStore
from skysweep.search.store.transaction import Transaction, transact
from skysweep.search.store.tritons import TritonStore


class Store(StoreSection):
    def __init__(self, redis: Redis) -> None:
        super().__init__(redis)
        self.redis = redis
        """Only tests and benchmarks may use the client itself."""
        self.operation, self.contents = OperationStore(redis), ContentStore(redis)
        self.merges, self.reviews, self.queries = MergeStore(redis), ReviewStore(redis), QueryStore(redis)
        self.media, self.examinations = MediaStore(redis), ExaminationStore(redis)
        self.coverage, self.areas = CoverageStore(redis), AreaStore(redis)
        self.backlog, self.progress = BacklogStore(redis), ProgressStore(redis)
        self.editions, self.stats = EditionStore(redis), StatsStore(redis)
        self.leases, self.tritons, self.alarms = LeaseStore(redis), TritonStore(redis), AlarmStore(redis)
        self.tokens, self.sources, self.handoff = TokenStore(redis), SourceStore(redis), HandoffStore(redis)

    def errors(self) -> AbstractContextManager[None]:
        """Turns a `StoreError` in the block into a `ServiceError` that names the server."""
        return redis_errors(self.redis)

    @contextmanager
    def batch(self, atomic: bool = True) -> Iterator[Batch]:
        """What the block queues is sent in one round trip at its end."""
        with self.redis.pipeline(transaction=atomic) as batch:
            yield batch
            batch.execute()

    def clear(self) -> None:
        """Empty a scratch store, such as that of a scan."""
        self.redis.flushdb()
        self.migrate()

    def migrate(self) -> None:
        migrate(self.redis)

    def ping(self) -> None:
        self.redis.ping()

    def incidents(self, ids: Sequence[int] | None = None) -> list[Incident]:
        """The incidents with the given ids, or all of them."""
        if ids is None:
            records = self._call("HVALS", keys.INCIDENTS)
        else:
            records = self._call("HMGET", keys.INCIDENTS, *ids) if ids else []
        return [Incident.decode(record) for record in records if record is not None]

    def incident(self, number: int) -> Incident:
        """The incident with this radio number, or the one that it was merged into."""
        return transact(self.redis, lambda transaction: read_incident(transaction, number))

    def incident_count(self) -> int:
        return self.redis.hlen(keys.INCIDENTS)

    def alert_ids(self, most: int = -1) -> list[int]:
        """The strongest come first."""
        alerts = "-inf", rank(0, False, 1.0)
        return list(map(int, self._call("ZRANGEBYSCORE", keys.RANKS, *alerts, "LIMIT", 0, most)))

    def reviewed_ids(self) -> list[int]:
        """List the incidents that a person has edited. All others have the status `new`."""
        return sorted(map(int, self.redis.smembers(keys.REVIEWED)))

    def confirmed_ids(self) -> list[int]:
        """List the incidents that are confirmed, assigned or rescued."""
        return sorted(map(int, self.redis.smembers(keys.CONFIRMED)))

    def drones(self) -> list[Drone]:
        return [decode_drone("", record) for _, record in sorted(self._call("HGETALL", keys.DRONES).items())]

    def drone(self, drone: str) -> Drone:
        """The drone's record, or a blank one."""
        return decode_drone(drone, self._field(keys.DRONES, drone))

    def update_drone(self, drone: str, change: Callable[[Drone], None]) -> None:
        """`change` is called again if another actor wrote the drone meanwhile."""

        def attempt(transaction: Transaction) -> None:
            record = decode_drone(drone, *transaction.read(("HGET", keys.DRONES, drone)))
            change(record)
            queue_drone(transaction.pipe, record)

        transact(self.redis, attempt)
