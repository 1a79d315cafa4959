"""Analyses and merges an unbroken run of one recording's frames, live or from the backlog."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from redis import RedisError

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.files import printable
from skysweep.footage.transport.log import PacketLog
from skysweep.footage.transport.messages import MAX_NAME_LENGTH, Chunk, Recording
from skysweep.geo.pose import Pose, PoseTrack
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.analysis.recording import Frame
from skysweep.pipeline.live.leases import Leases
from skysweep.pipeline.live.reanalysis import earlier_runs, with_earlier_runs
from skysweep.search.incidents.drone import Drone
from skysweep.search.store import keys
from skysweep.search.store.backlog import WAITING_MS
from skysweep.search.store.editions import NotAnalysed, add_holes
from skysweep.search.store.stats import Stats
from skysweep.search.store.store import Store, decode_drone, queue_drone
from skysweep.search.store.transaction import Transaction, transact
from skysweep.search.tracking.merger import Merger

POSES_BEFORE_S, POSES_AFTER_S = 12.0, 3.0
"""Round a frame's time, the poses that travel apart and may be needed: video comes up to 8 s late."""

_ROUTINE_NEWS_S = 1.0
_CRASHES_A_CHUNK = 2
"""One death could be chance, such as a power cut."""
_CRASHES_A_RECORDING = 6
"""Each costs all of the actor's drones some seconds, so then the rest of the recording is skipped."""

logger = logging.getLogger(__name__)


@dataclass
class DroneUpdate:
    """What has happened to a drone apart from its looks. It is written in one go, however much comes."""

    heard: bool = False
    ended: bool = False
    deferred: bool = False
    errors: int = 0
    last_error: str | None = None
    gap_s: float = 0.0
    holes: list[tuple[str, NotAnalysed]] = field(default_factory=list)
    """Each with its recording's id."""
    moved: tuple[float, Pose] | None = None
    """With its Unix time."""
    since: float = field(default_factory=time.monotonic)

    @property
    def is_due(self) -> bool:
        is_routine = not (self.ended or self.deferred or self.errors or self.gap_s)
        return not is_routine or time.monotonic() - self.since > _ROUTINE_NEWS_S

    def apply(self, drone: Drone) -> None:
        if self.heard or (not drone.heard_at and self.errors):
            drone.hear()
        if self.moved:
            drone.moved_at = self.moved[0]
            drone.move(self.moved[1])
        drone.ended |= self.ended
        drone.gap_s += self.gap_s
        drone.errors, drone.last_error = drone.errors + self.errors, self.last_error or drone.last_error


class ConsumerContext:
    """What all of one actor's lanes share."""

    def __init__(self, log: PacketLog, store: Store, tools: Models, leases: Leases) -> None:
        self.log, self.store, self.tools, self.leases = log, store, tools, leases
        self.merger = Merger(store, tools.settings.search)
        self.stats = Stats()
        self.news: dict[str, DroneUpdate] = defaultdict(DroneUpdate)

    @contextmanager
    def catching_errors(self, drone: str, recording: Recording | None = None) -> Iterator[None]:
        """Note a failure against the drone and go on, unless it is a service's."""
        try:
            yield
        except (ServiceError, RedisError):
            raise
        except InputError as error:
            self.note(drone, str(error), recording)
        except Exception as error:  # Whatever one drone sends, the others must go on.
            logger.exception("a message could not be handled", extra={"drone": drone})
            self.note(drone, f"a message could not be handled: {error!r:.200}", recording)

    def note(self, drone: str, problem: str, recording: Recording | None = None) -> None:
        """A problem with a file also lists it as not wholly analysed. A live link drops packets daily."""
        news = self.news[printable(drone)[:MAX_NAME_LENGTH] or "unknown"]
        news.errors, news.last_error = news.errors + 1, printable(problem)
        if recording and recording.edition:
            news.holes.append((recording.id, NotAnalysed(drone, recording.source, news.last_error)))

    def publish(self, drone: str) -> None:
        """Write the drone's news, and how much of its video waits."""
        news = self.news.pop(drone, None) or DroneUpdate()

        def attempt(transaction: Transaction) -> None:
            stored, waiting_ms = transaction.read(("HGET", keys.DRONES, drone), ("HGET", WAITING_MS, drone))
            news.apply(record := decode_drone(drone, stored))
            record.deferred_s = int(waiting_ms) / 1000
            queue_drone(transaction.pipe, record)
            add_holes(transaction, news.holes)

        transact(self.store.redis, attempt)
        if news.errors:
            logger.warning(news.last_error, extra={"drone": drone, "errors": news.errors})


class Lane:
    def __init__(
        self,
        shop: ConsumerContext,
        number: int,
        first: Chunk,
        reports: PoseTrack,
        learned: Mapping[str, float],
    ) -> None:
        self.number, self.recording, self._shop = number, first.recording, shop
        report = partial(shop.note, first.drone, recording=first.recording)
        self.frames = shop.tools.frames(first, reports, report, learned)
        self._analyser = shop.tools.analyser()
        self._from_s, self._sequence = -math.inf, first.sequence
        self._earlier = earlier_runs(shop.store.redis, first.recording)
        self.frames.require(run.best.video_time_s for run in self._earlier)

    def feed(self, chunk: Chunk) -> Iterator[Frame]:
        """The frames that the chunk makes ready, unless actors have died on it."""
        self._sequence, crashes = chunk.sequence, self._shop.leases.crashes
        in_all = sum(count for name, count in crashes.items() if name.partition(" ")[2] == self._name)
        if crashes[self._chunk_name] < _CRASHES_A_CHUNK and in_all < _CRASHES_A_RECORDING:
            return self.frames.feed(chunk)
        self.frames.skip(chunk)
        if chunk.packets:
            drone, reason = (
                chunk.drone,
                f"the video at {chunk.start_s:.1f} s crashes the decoder, and is skipped",
            )
            self._shop.note(drone, reason)
            hole = NotAnalysed(
                drone, self.recording.source, reason, crashed_at_s=[float(round(chunk.start_s))]
            )
            self._shop.news[drone].holes.append((self.recording.id, hole))
        return iter(())

    @property
    def _name(self) -> str:
        return f"{self.recording.key} {self.recording.drone}"

    @property
    def _chunk_name(self) -> str:
        return f"{self._sequence} {self._name}"

    def cover(self, start_s: float, end_s: float) -> None:
        """Begin at `start_s`, or after the last look up to `end_s` that an actor took before it failed."""
        recording = self.recording
        looks = self._shop.store.redis.sunion({keys.looks(recording, start_s), keys.looks(recording, end_s)})
        taken_s = [at_s for each in looks if start_s - 1e-3 <= (at_s := int(each) / 1000) <= end_s + 1e-3]
        self._from_s = max(taken_s) + 2e-3 if taken_s else start_s - 1e-3
        if taken_s:
            self.frames.looked_until(max(taken_s))

    def analyse(self, frames: Iterator[Frame], lag_s: Callable[[], float] | None) -> Iterator[None]:
        """Pauses after each look. `lag_s` is the age of live video, and None for the backlog."""
        shop, drone = self._shop, self.recording.drone
        while True:
            with shop.leases.working_on(self._chunk_name):
                with self._timed("decode"):
                    frame = next(frames, None)
                if frame is None:
                    return
                if frame.video_time_s < self._from_s:
                    continue
                self._from_s = -math.inf
                with self._timed("analyse"):
                    look = with_earlier_runs(self._analyser.analyse(frame), frame, self._earlier)
            shop.leases.check()
            with self._timed("merge"):
                shop.merger.merge(replace(look, lane=self.number, lag_s=lag_s() if lag_s else None))
            if lag_s is None:
                shop.stats.add(drone, "frames_deferred")
            else:
                shop.stats.add_latency("arrival", lag_s())
                shop.stats.add_latency("capture", time.time() - look.time)
            del frame, look  # A paused lane must not hold a picture.
            yield

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._shop.stats.add(self.recording.drone, stage, time.perf_counter() - started)
