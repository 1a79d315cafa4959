"""The scheduler of one ingest actor: it reads the log, serves live video first, and then the backlog."""

import math
import time
from collections import Counter
from collections.abc import Iterator

from skysweep.core.errors import InputError
from skysweep.footage.transport.log import LogPosition, PacketLog, Record
from skysweep.footage.transport.messages import Chunk, PoseReport, decode
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.backlog import BacklogWorker
from skysweep.pipeline.live.context import ConsumerContext
from skysweep.pipeline.live.drone_state import IDLE_S, DroneState, RecordingState
from skysweep.pipeline.live.leases import Leases
from skysweep.pipeline.live.partitions import BEHIND_S, PartitionReader
from skysweep.pipeline.live.reorder import BufferedChunk
from skysweep.search.store.editions import NotAnalysed, queue_unread
from skysweep.search.store.progress import Commit
from skysweep.search.store.section import Batch
from skysweep.search.store.stats import Stats
from skysweep.search.store.store import Store

_COMMIT_EVERY_S = 1.0
_READ_EVERY_S = 0.02
_MOST_READING_S = 0.25
_LOAD_MEMORY_S = 5.0
_FORGET_DRONE_S = 6 * IDLE_S
_EAGER_BELOW, _EAGER_UNTIL = 0.25, 0.6
"""The loads at which spare looks start and stop. They can double the work, so these are over twice apart."""


class Consumer:
    """Effects are idempotent and offsets are committed after them, so a new one can always take over.

    Bad video is counted against its drone and passed over. If a service fails it raises: make a new one.
    """

    def __init__(self, log: PacketLog, store: Store, models: Models, leases: Leases) -> None:
        self._context, self._leases = ConsumerContext(log, store, models, leases), leases
        self._earlier_search = store.operation.earlier_search()
        self._backlog, self._reader = BacklogWorker(self._context), PartitionReader(log, store)
        self._drones: dict[str, DroneState] = {}
        self._eagerness = self._most_eager = 2.0 if models.settings.ingest.spare_looks else 1.0
        self._read_at, self._committed_at = 0.0, time.monotonic()
        self._live_s = self._backlog_s = 0.0
        try:
            leases.join()
            self._reader.follow(leases.renew())
        except BaseException:
            self.close()
            raise

    @property
    def is_idle(self) -> bool:
        """Whether all that it has read, and all of the backlog that it could claim, is analysed."""
        waits = any(each.buffer.pending or each.buffer.segments for _, each in self._recordings())
        return not (waits or self._reader.has_more or self._backlog.has_work or self._context.updates)

    def step(self, timeout_s: float) -> None:
        """Do the most pressing piece of work, waiting up to `timeout_s` for one."""
        if (chosen := self._next_live()) is None or time.monotonic() - self._read_at > _READ_EVERY_S:
            self._read(0 if chosen or self._backlog.has_work else timeout_s)
            chosen = self._next_live()
        started = time.perf_counter()
        if chosen:
            drone, recording, item = chosen
            if self._reader.now() - item.place.arrived_at > BEHIND_S:
                self._eagerness = 1.0
            drone.analyse_live(recording, item, self._eagerness)
            self._live_s += time.perf_counter() - started
        else:
            self._backlog.step()
            self._backlog_s += time.perf_counter() - started
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            self.commit()

    def commit(self) -> None:
        """Store its progress, and then take or hand on partitions."""
        elapsed_s, self._committed_at = time.monotonic() - self._committed_at, time.monotonic()
        if not self._reader.has_more:  # With records unread, a recording may only seem to be silent.
            for drone in self._drones.values():
                drone.finish_idle()
        self._store_progress()
        self._backlog.release_if_stalled()
        for name, drone in list(self._drones.items()):
            drone.usage.fade(elapsed_s)
            if not drone.recordings and time.monotonic() - drone.heard_at > _FORGET_DRONE_S:
                del self._drones[name]
        active = Counter(drone.partition for drone in self._drones.values() if drone.recordings)
        self._report_load(elapsed_s, active.total())
        owned = self._leases.renew(active)
        self._drones = {name: each for name, each in self._drones.items() if each.partition in owned}
        self._reader.follow(owned)
        self._reader.tidy()

    def finish(self, everything: bool = False) -> None:
        """Call this before a planned stop. With `everything`, no video that was read must be read again."""
        for drone in self._drones.values():
            drone.finish_idle(everything)
        self._store_progress()
        self._backlog.close()
        for name in list(self._context.updates):
            self._context.publish(name)

    def stand_by(self) -> None:
        """While the operation is closed: keep the leases and report how old the unread video is."""
        self._drones.clear()
        self._reader.follow(self._leases.renew())
        self._reader.peek()
        self._reader.tidy()
        self._report_load(math.inf, 0)

    def close(self) -> None:
        self._reader.close()

    def _recordings(self) -> Iterator[tuple[DroneState, RecordingState]]:
        return ((drone, each) for drone in self._drones.values() for each in drone.recordings.values())

    def _next_live(self) -> tuple[DroneState, RecordingState, BufferedChunk] | None:
        now = self._reader.now()
        ready = (
            (drone, each, item)
            for drone, each in self._recordings()
            if each.admission.live and (item := each.next_chunk())
        )
        return min(ready, key=lambda chosen: chosen[1].admission.rank(now), default=None)

    def _read(self, timeout_s: float) -> None:
        """Reading is cheap and keeps ahead of analysis, since a live drone may be behind an import."""
        records, started = self._reader.read(timeout_s), time.perf_counter()
        while True:
            with self._context.store.batch(atomic=False) as batch:
                for record in records:
                    with self._context.catching_errors(record.drone):
                        self._route(record, batch)
            rivals = [each.admission for _, each in self._recordings()]
            for drone in self._drones.values():
                drone.defer_excess(rivals)
            if not self._reader.has_more or time.perf_counter() - started > _MOST_READING_S:
                break
            records = self._reader.read(0)
        self._read_at = time.monotonic()
        self._live_s += time.perf_counter() - started

    def _route(self, record: Record, batch: Batch) -> None:
        message = decode(record.message)
        drone = self._drones.get(message.drone) or DroneState(message.drone, self._context, self._reader.now)
        if (message.drone, drone.partition) != (record.drone, record.partition):
            raise InputError("a message is under another drone's key, or in the wrong partition")
        self._drones[message.drone] = drone
        if isinstance(message, PoseReport):
            drone.add_poses(message, record, batch)
        elif not isinstance(message, Chunk):
            queue_unread(batch, message)
        elif self._is_of_earlier_search(message):
            reason = "it was flown before this operation began: import its card into the earlier one"
            hole = NotAnalysed(message.drone, message.recording.source, reason)
            self._context.report_hole(message.recording.id, hole)
        else:
            drone.add_chunk(message, record, batch)

    def _is_of_earlier_search(self, chunk: Chunk) -> bool:
        """Live video can wait in a spool for hours. A file is sent on purpose, so it is always taken."""
        began_at, ended_at = self._earlier_search
        is_live = chunk.recording.clock == "arrival" and bool(chunk.packets)
        return is_live and began_at < chunk.recording.started_at + chunk.start_s < ended_at

    def _store_progress(self) -> None:
        context, commit, self._context.stats = self._context, Commit(self._context.stats), Stats()
        for drone in self._drones.values():
            drone.add_progress(commit)
        needed: dict[int, LogPosition] = {}
        for drone, recording in self._recordings():
            if place := recording.buffer.needed_from:
                needed[drone.partition] = min(place, needed.get(drone.partition, place))
        self._reader.commit(self._leases.actor.id, commit, needed)
        if commit.segments:
            self._backlog.wake()
        for name in [name for name, update in context.updates.items() if update.is_due]:
            context.publish(name)

    def _report_load(self, elapsed_s: float, drones: int) -> None:
        actor, weight = self._leases.actor, 1 - math.exp(-elapsed_s / _LOAD_MEMORY_S)
        elapsed_s = max(elapsed_s, 1e-3)
        actor.live_busy += weight * (min(self._live_s / elapsed_s, 1) - actor.live_busy)
        actor.busy += weight * (min((self._live_s + self._backlog_s) / elapsed_s, 1) - actor.busy)
        actor.bytes_s += weight * (self._reader.read_bytes / elapsed_s - actor.bytes_s)
        self._live_s = self._backlog_s = self._reader.read_bytes = 0
        admissions = [each.admission for _, each in self._recordings()]
        actor.drones, actor.unread_s = drones, self._reader.unread_s
        actor.deferring = sum(each.deferred_at is not None and not each.floods for each in admissions)
        if actor.busy > _EAGER_UNTIL or actor.deferring or self._context.store.backlog.waiting_s():
            self._eagerness = 1.0
        elif actor.busy < _EAGER_BELOW:
            self._eagerness = self._most_eager
