"""The record of video that was deferred, and that waits in the packet log to be analysed."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from skysweep.search.incidents.drone import Drone
from skysweep.search.incidents.records import STORED_NAMES, encode
from skysweep.search.store import keys
from skysweep.search.store.drones import decode_drone, queue_drone
from skysweep.search.store.section import Batch, StoreSection
from skysweep.search.store.transaction import Transaction, transact

LEAST_MS = 100
"""What a photo counts for, so that a drone's total is 0 only when nothing waits."""
_KEPT_LOST = 1000


class Segment(msgspec.Struct, kw_only=True, rename=STORED_NAMES):
    """Some seconds of one recording, and where they are in the log."""

    drone: str
    recording: str
    session: int
    first: int
    last: int
    """With `first`, the sequence numbers of its chunks."""
    first_offset: int
    last_offset: int
    arrived_at: float
    """When the record at `first_offset` arrived, by the log's clock."""
    started_at: float
    """The Unix time at which the recording's video time is 0."""
    start_s: float
    end_s: float
    ends: bool = False
    """Whether the video stopped there, so that its last frame may need a look."""
    track: list[list[float]] = []
    """Where the drone flew, as [longitude, latitude]."""
    learned: dict[str, float] = {}
    """What the analyser knew of the recording when it was deferred."""
    edition: str = ""
    source: str = ""

    @property
    def duration_ms(self) -> int:
        return max(round((self.end_s - self.start_s) * 1000), LEAST_MS)


decode_segment = msgspec.json.Decoder(Segment).decode


def queue_segment(batch: Batch, segment: Segment) -> None:
    batch.rpush(keys.backlog(segment.drone), encode(segment))
    batch.hincrby(keys.WAITING_MS, segment.drone, segment.duration_ms)


class BacklogStore(StoreSection):
    def waiting_s(self) -> dict[str, float]:
        """The seconds of video that wait, for each drone that has any."""
        return {
            drone.decode(): int(ms) / 1000 for drone, ms in self._call("HGETALL", keys.WAITING_MS).items()
        }

    def waiting(self, most_each: int) -> list[Segment]:
        """The oldest segments of each drone."""
        with self._redis.pipeline(transaction=False) as batch:
            for drone in sorted(self.waiting_s()):
                batch.lrange(keys.backlog(drone), 0, most_each - 1)
            return [decode_segment(each) for queue in batch.execute() for each in queue]

    def lost(self) -> list[Segment]:
        """The latest of the segments that left the log before they were analysed."""
        return list(map(decode_segment, self._call("LRANGE", keys.LOST, 0, -1)))

    def claim(
        self, actor: str, held: str | None, drones: Sequence[str], working: Collection[str]
    ) -> Segment | None:
        """Release the drone `held`, and claim the first of `drones` that no other `working` actor has.

        Returns that drone's oldest segment. One actor at a time has a drone, which keeps its looks in order.
        """

        def attempt(transaction: Transaction) -> Segment | None:
            if held and transaction.read(("HGET", keys.CLAIMS, held)) == [actor.encode()]:
                transaction.pipe.hdel(keys.CLAIMS, held)
            for drone in drones:
                holder, head = transaction.read(
                    ("HGET", keys.CLAIMS, drone), ("LINDEX", keys.backlog(drone), 0)
                )
                if head and (not holder or holder.decode() == actor or holder.decode() not in working):
                    transaction.pipe.hset(keys.CLAIMS, drone, actor)
                    return decode_segment(head)
            return None

        return transact(self._redis, attempt)

    def remove(self, segment: Segment, is_lost: bool) -> None:
        """Take the segment off the head of its queue, unless another actor has done so."""
        queue = keys.backlog(segment.drone)

        def attempt(transaction: Transaction) -> None:
            batch = transaction.pipe
            head, count = transaction.read(("LINDEX", queue, 0), ("LLEN", queue))
            if not head or decode_segment(head) != segment:
                return
            batch.lpop(queue)
            if count == 1:
                batch.hdel(keys.WAITING_MS, segment.drone)
            else:
                batch.hincrby(keys.WAITING_MS, segment.drone, -segment.duration_ms)
            if is_lost:
                batch.rpush(keys.LOST, head)
                batch.ltrim(keys.LOST, -_KEPT_LOST, -1)

        transact(self._redis, attempt)

    def update_drone(self, drone: str, change: Callable[[Drone], None]) -> None:
        """As `Store.update_drone`, and also bring the drone's `deferred_s` up to date."""

        def attempt(transaction: Transaction) -> None:
            stored, waiting_ms = transaction.read(
                ("HGET", keys.DRONES, drone), ("HGET", keys.WAITING_MS, drone)
            )
            change(record := decode_drone(drone, stored))
            record.deferred_s = int(waiting_ms) / 1000
            queue_drone(transaction.pipe, record)

        transact(self._redis, attempt)
