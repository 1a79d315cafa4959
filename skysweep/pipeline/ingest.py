"""The work of one ingest actor: from its partitions of the packet log to incidents."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from redis import RedisError

from skysweep.errors import InputError, ServiceError
from skysweep.incidents.drone import Drone
from skysweep.incidents.merger import Merger
from skysweep.incidents.store import Store
from skysweep.pipeline.analyser import FrameAnalyser
from skysweep.pipeline.picker import Frame, FramePicker
from skysweep.settings import SearchSettings
from skysweep.transport.log import LogReader, Record
from skysweep.transport.messages import MAX_NAME_LENGTH, Chunk, decode
from skysweep.video.files import printable

IDLE_S = 60.0
"""A recording that sends nothing for this long gets its last look, and its decoder is freed."""

_COMMIT_EVERY_S = 1.0

logger = logging.getLogger(__name__)


@dataclass
class _Stream:
    picker: FramePicker
    analyser: FrameAnalyser
    partition: int
    resume_from: int
    """The number of the record with its latest keyframe, where decoding could start again."""
    heard_at: float


class Ingest:
    """Effects are idempotent and offsets are committed after them, so a new one can always take over.

    Bad video is noted against its drone and passed over. A service that fails raises: make a new `Ingest`.
    """

    def __init__(
        self,
        reader: LogReader,
        store: Store,
        new_analyser: Callable[[], FrameAnalyser],
        settings: SearchSettings,
    ) -> None:
        self._reader, self._store, self._new_analyser, self._settings = reader, store, new_analyser, settings
        self._merger = Merger(store, settings)
        self._streams: dict[tuple[str, str], _Stream] = {}
        self._uncommitted: dict[int, deque[tuple[int, str]]] = defaultdict(deque)
        self._count = 0
        self._committed_at = 0.0

    def step(self, timeout_s: float) -> None:
        """Handle the next few records, waiting up to `timeout_s` for them."""
        records = self._reader.read(timeout_s)
        for record in records:
            self._count += 1
            with self._blame(record.drone):
                self._handle(record)
            self._uncommitted[record.partition].append((self._count, record.offset))
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S or not records:
            for key, stream in list(self._streams.items()):
                if time.monotonic() - stream.heard_at > IDLE_S:
                    with self._blame(key[0]):
                        self._finish(key, ended=False)
            self._commit()

    def _handle(self, record: Record) -> None:
        chunk = decode(record.message)
        if not isinstance(chunk, Chunk):
            return
        drone = chunk.recording.drone
        key = drone, chunk.recording.id
        if key not in self._streams:
            picker = FramePicker(chunk, self._settings.look_interval_s, lambda text: self._note(drone, text))
            self._streams[key] = _Stream(picker, self._new_analyser(), record.partition, self._count, 0.0)
        stream = self._streams[key]
        stream.heard_at = time.monotonic()
        if chunk.starts_at_keyframe and stream.picker.is_new(chunk):
            stream.resume_from = self._count
        self._analyse(stream, stream.picker.feed(chunk))
        if chunk.last:
            self._finish(key, ended=True)

    def _analyse(self, stream: _Stream, frames: Iterable[Frame]) -> None:
        for frame in frames:
            self._merger.merge(stream.analyser.analyse(frame))

    def _finish(self, key: tuple[str, str], ended: bool) -> None:
        stream = self._streams.pop(key)
        self._analyse(stream, stream.picker.finish())

        def close(drone: Drone) -> None:
            if ended or drone.recording == key[1]:
                drone.advance(key[1], stream.picker.newest_time_s, self._settings.look_interval_s)
                drone.ended = ended

        self._store.update_drone(key[0], close)

    def _commit(self) -> None:
        offsets = {}
        for partition, waiting in self._uncommitted.items():
            holds = [each.resume_from for each in self._streams.values() if each.partition == partition]
            needed_from = min(holds, default=self._count + 1)
            while waiting and waiting[0][0] < needed_from:
                offsets[partition] = waiting.popleft()[1]
        if offsets:
            self._reader.commit(offsets)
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
