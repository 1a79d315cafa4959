"""The work of one ingest actor: from its partitions of the packet log to incidents."""

import math
import time

from skysweep.core.errors import InputError
from skysweep.footage.transport.log import LogPosition, PacketLog, Record
from skysweep.footage.transport.messages import Chunk, UnreadFile, decode
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.backlog import BacklogWorker
from skysweep.pipeline.live.drone_state import IDLE_S, DroneState, RecordingState
from skysweep.pipeline.live.lanes import ConsumerContext
from skysweep.pipeline.live.leases import Leases
from skysweep.pipeline.live.partitions import BEHIND_S, PartitionReader
from skysweep.search.store.backlog import deferred_seconds
from skysweep.search.store.editions import NotAnalysed, queue_unread
from skysweep.search.store.operation import earlier_search
from skysweep.search.store.store import Store

_COMMIT_EVERY_S = 1.0
_READ_EVERY_S = 0.02
_MOST_READING_S = 0.25
_LOAD_MEMORY_S = 5.0
_EAGER_BELOW, _EAGER_UNTIL = 0.25, 0.6
"""Shares of its time. Eagerness up to doubles the work, so these are over twice apart."""


class Consumer:
    """Effects are idempotent and offsets are committed after them, so a new one can always take over.

    Bad video is noted against its drone and passed over. A service that fails raises: make a new `Ingest`.
    """

    def __init__(self, log: PacketLog, store: Store, tools: Models, leases: Leases) -> None:
        self._shop = ConsumerContext(log, store, tools, leases)
        self._intake, self._catch_up = PartitionReader(log, store.redis, leases), BacklogWorker(self._shop)
        self._watches: dict[str, DroneState] = {}
        self._eagerness = self._most_eager = 2.0 if tools.settings.ingest.spare_looks else 1.0
        self._read_at, self._committed_at = 0.0, time.monotonic()
        self._live_s = self._backlog_s = 0.0
        try:
            self._earlier_search = earlier_search(store.redis)
            leases.join()
            self._intake.follow(leases.renew())
        except BaseException:
            self.close()
            raise

    @property
    def is_idle(self) -> bool:
        """Whether all that it has read, and all of the backlog that it could claim, is analysed."""
        streams = [each for watch in self._watches.values() for each in watch.streams.values()]
        waits = any(each.feed.pending or each.feed.segments for each in streams)
        return not (waits or self._intake.has_more or self._catch_up.has_work or self._shop.news)

    def step(self, timeout_s: float) -> None:
        """Do the most pressing piece of work, waiting up to `timeout_s` for one."""
        if (chosen := self._choose()) is None or time.monotonic() - self._read_at > _READ_EVERY_S:
            self._read(0 if chosen or self._catch_up.has_work else timeout_s)
            chosen = self._choose()
        started = time.perf_counter()
        if chosen:
            watch, stream = chosen
            item = stream.feed.head
            assert item
            if self._intake.now() - item.place.arrived_at > BEHIND_S:
                self._eagerness = 1.0
            watch.serve(stream, item, self._eagerness)
            self._live_s += time.perf_counter() - started
        else:
            self._catch_up.step()
            self._backlog_s += time.perf_counter() - started
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            self.commit()

    def commit(self) -> None:
        """Store its progress, and then take or hand on partitions."""
        elapsed_s, self._committed_at = time.monotonic() - self._committed_at, time.monotonic()
        if not self._intake.has_more:  # Or else a recording may only seem silent.
            for watch in self._watches.values():
                watch.rest()
        self._store_progress()
        self._catch_up.give_way()
        active: dict[int, int] = {}
        for drone, watch in list(self._watches.items()):
            watch.share.fade(elapsed_s)
            if watch.streams:
                active[watch.partition] = active.get(watch.partition, 0) + 1
            elif time.monotonic() - watch.heard_at > 6 * IDLE_S:
                del self._watches[drone]
        self._report(elapsed_s, sum(active.values()))
        owned = self._shop.leases.renew(active)
        self._watches = {drone: each for drone, each in self._watches.items() if each.partition in owned}
        self._intake.follow(owned)
        self._intake.tidy()

    def finish(self, everything: bool = False) -> None:
        """Before a planned stop. With `everything`, no video that has been read is left to read again."""
        for watch in self._watches.values():
            watch.rest(everything)
        self._store_progress()
        self._catch_up.close()
        for drone in list(self._shop.news):
            self._shop.publish(drone)

    def wait(self) -> None:
        """Once finished, keep its leases and say how old the unread video is, but take none."""
        self._watches.clear()
        self._intake.follow(self._shop.leases.renew())
        self._intake.peek()
        self._intake.tidy()
        self._report(math.inf, 0)

    def close(self) -> None:
        self._intake.close()

    def _choose(self) -> tuple[DroneState, RecordingState] | None:
        now = self._intake.now()
        ready = (
            (watch, stream)
            for watch in self._watches.values()
            for stream in watch.streams.values()
            if stream.turn.live and stream.ready()
        )
        return min(ready, key=lambda pair: pair[1].turn.rank(now), default=None)

    def _read(self, timeout_s: float) -> None:
        """Reading is cheap, and keeps ahead of analysis: a live drone may be behind an import in the log."""
        records, started = self._intake.read(timeout_s), time.perf_counter()
        while True:
            self._take(records)
            if not self._intake.has_more or time.perf_counter() - started > _MOST_READING_S:
                break
            records = self._intake.read(0)
        self._read_at = time.monotonic()
        self._live_s += time.perf_counter() - started

    def _take(self, records: list[Record]) -> None:
        shop = self._shop
        with shop.store.redis.pipeline(transaction=False) as index:
            for record in records:
                with shop.catching_errors(record.drone):
                    message = decode(record.message)
                    watch = self._watches.get(message.drone) or DroneState(
                        message.drone, shop, self._intake.now
                    )
                    if (message.drone, watch.partition) != (record.drone, record.partition):
                        raise InputError("a message is under another drone's key, or in the wrong partition")
                    self._watches[message.drone] = watch
                    if isinstance(message, UnreadFile):
                        queue_unread(index, message)
                    elif not isinstance(message, Chunk):
                        watch.add_poses(message, record, index)
                    elif not self._is_of_earlier_search(message):
                        watch.add_chunk(message, record, index)
            index.execute()
        turns = [each.turn for watch in self._watches.values() for each in watch.streams.values()]
        for watch in self._watches.values():
            watch.triage(turns)

    def _is_of_earlier_search(self, chunk: Chunk) -> bool:
        """Live video can wait in a spool for hours. A file is sent on purpose, so it is always taken."""
        recording, (began_at, ended_at) = chunk.recording, self._earlier_search
        captured_at = recording.started_at + chunk.start_s
        if recording.clock != "arrival" or not chunk.packets or not began_at < captured_at < ended_at:
            return False
        reason = "it was flown before this operation began: import its card into the earlier one"
        self._shop.note(chunk.drone, reason)
        self._shop.news[chunk.drone].holes.append(
            (recording.id, NotAnalysed(chunk.drone, recording.source, reason))
        )
        return True

    def _store_progress(self) -> None:
        needed: dict[int, LogPosition] = {}
        with self._intake.committing(needed) as pipe:
            for watch in self._watches.values():
                watch.queue_progress(pipe)
                for place in filter(None, (each.feed.needed_from for each in watch.streams.values())):
                    needed[watch.partition] = min(place, needed.get(watch.partition, place))
            self._shop.stats.queue(pipe)
        self._shop.stats.clear()
        for drone, news in list(self._shop.news.items()):
            if news.deferred:
                self._catch_up.wake()
            if news.is_due:
                self._shop.publish(drone)

    def _report(self, elapsed_s: float, drones: int) -> None:
        actor, new = self._shop.leases.actor, 1 - math.exp(-elapsed_s / _LOAD_MEMORY_S)
        elapsed_s = max(elapsed_s, 1e-3)
        actor.live_busy += new * (min(self._live_s / elapsed_s, 1) - actor.live_busy)
        actor.busy += new * (min((self._live_s + self._backlog_s) / elapsed_s, 1) - actor.busy)
        actor.bytes_s += new * (self._intake.read_bytes / elapsed_s - actor.bytes_s)
        self._live_s = self._backlog_s = self._intake.read_bytes = 0
        turns = [each.turn for watch in self._watches.values() for each in watch.streams.values()]
        actor.drones, actor.unread_s = drones, self._intake.unread_s
        actor.deferring = sum(each.deferred_at is not None and not each.floods for each in turns)
        if actor.busy > _EAGER_UNTIL or actor.deferring or deferred_seconds(self._shop.store.redis):
            self._eagerness = 1.0
        elif actor.busy < _EAGER_BELOW:
            self._eagerness = self._most_eager
