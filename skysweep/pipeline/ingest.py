"""The work of one ingest actor: from its partitions of the packet log to incidents."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from redis import RedisError

from skysweep.errors import InputError, ServiceError
from skysweep.incidents.drone import Drone
from skysweep.incidents.merger import Merger
from skysweep.incidents.store import Store
from skysweep.pipeline.analyser import FrameAnalyser
from skysweep.pipeline.frames import Frame, Frames
from skysweep.pipeline.tools import Tools
from skysweep.telemetry.plausible import JumpFilter
from skysweep.telemetry.pose import PoseTrack
from skysweep.transport.log import LogReader
from skysweep.transport.messages import MAX_NAME_LENGTH, Chunk, PoseReport, decode
from skysweep.video.files import printable

IDLE_S = 60.0
"""A recording that sends nothing for this long gets its last look, and its decoder is freed."""

_COMMIT_EVERY_S = 1.0
_REPORTS_KEPT_S = 1200.0
"""Video that was spooled through a broken link comes after the poses that went round it."""

logger = logging.getLogger(__name__)


@dataclass
class _Stream:
    frames: Frames
    analyser: FrameAnalyser
    partition: int
    resume_from: int
    """The number of the record from which decoding could start again."""
    heard_at: float = 0.0


@dataclass
class _Reports:
    poses: PoseTrack = field(default_factory=PoseTrack)
    jumps: JumpFilter = field(default_factory=JumpFilter)
    shown_at: float = 0.0


class Ingest:
    """Effects are idempotent and offsets are committed after them, so a new one can always take over.

    Bad video is noted against its drone and passed over. A service that fails raises: make a new `Ingest`.
    """

    def __init__(self, reader: LogReader, store: Store, tools: Tools) -> None:
        self._reader, self._store, self._tools = reader, store, tools
        self._merger = Merger(store, tools.settings.search)
        self._streams: dict[tuple[str, str], _Stream] = {}
        self._reports: dict[str, _Reports] = defaultdict(_Reports)
        self._uncommitted: dict[int, deque[tuple[int, str]]] = defaultdict(deque)
        self._count = 0
        self._committed_at = 0.0

    def step(self, timeout_s: float) -> None:
        """Handle the next few records, waiting up to `timeout_s` for them."""
        records = self._reader.read(timeout_s)
        for record in records:
            self._count += 1
            with self._blame(record.drone):
                message = decode(record.message)
                if isinstance(message, Chunk):
                    self._take_chunk(message, record.partition)
                else:
                    self._take_poses(message)
            self._uncommitted[record.partition].append((self._count, str(record.place.offset)))
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S or not records:
            for key, stream in list(self._streams.items()):
                if time.monotonic() - stream.heard_at > IDLE_S:
                    with self._blame(key[0]):
                        self._finish(key, ended=False)
            self._commit()

    def _take_chunk(self, chunk: Chunk, partition: int) -> None:
        drone = chunk.drone
        key = drone, chunk.recording.id
        if key not in self._streams:
            frames = self._tools.frames(
                chunk, self._reports[drone].poses, lambda text: self._note(drone, text)
            )
            self._streams[key] = _Stream(frames, self._tools.analyser(), partition, self._count)
        stream = self._streams[key]
        stream.heard_at = time.monotonic()
        if stream.frames.can_resume_at(chunk):
            stream.resume_from = self._count
        with self._blame(drone):
            self._analyse(stream, stream.frames.feed(chunk))
        if chunk.last:
            self._finish(key, ended=True)

    def _take_poses(self, report: PoseReport) -> None:
        reports = self._reports[report.drone]
        poses = [reports.jumps.update(pose) for pose in report.poses]
        if not poses:
            return
        reports.poses.extend(poses)
        reports.poses.forget_before(poses[-1].time_s - _REPORTS_KEPT_S)
        streams = [stream for (drone, _), stream in self._streams.items() if drone == report.drone]
        for stream in streams:
            self._analyse(stream, stream.frames.release())
        if not streams and time.monotonic() - reports.shown_at > 1:  # With video, each look moves the marker.
            reports.shown_at = time.monotonic()
            self._store.update_drone(report.drone, lambda drone: drone.move(poses[-1]))

    def _analyse(self, stream: _Stream, frames: Iterable[Frame]) -> None:
        for frame in frames:
            self._merger.merge(stream.analyser.analyse(frame))

    def _finish(self, key: tuple[str, str], ended: bool) -> None:
        stream = self._streams.pop(key)
        self._analyse(stream, stream.frames.finish())

        def close(drone: Drone) -> None:
            drone.gap_s += stream.frames.unseen_s
            drone.ended |= ended

        self._store.update_drone(key[0], close)

    def _commit(self) -> None:
        offsets = {}
        for partition, waiting in self._uncommitted.items():
            holds = [each.resume_from for each in self._streams.values() if each.partition == partition]
            needed_from = min(holds, default=self._count + 1)
            while waiting and waiting[0][0] < needed_from:
                offsets[partition] = waiting.popleft()[1]
        self._committed_at = time.monotonic()

    @contextmanager
    def _blame(self, drone: str) -> Iterator[None]:
        try:
            yield
        except (ServiceError, RedisError):
            raise
        except InputError as error:
            self._note(drone, str(error))
        except Exception as error:  # Whatever one drone sends, the others must go on.
            logger.exception("drone %r: a message could not be handled", drone)
            self._note(drone, f"a message could not be handled: {error!r:.200}")

    def _note(self, drone: str, problem: str) -> None:
        def count(record: Drone) -> None:
            record.hear()
            record.errors, record.last_error = record.errors + 1, problem

        self._store.update_drone(printable(drone)[:MAX_NAME_LENGTH] or "unknown", count)
