"""Runs the pipeline over recorded videos and photos, as fast as it can."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import cv2

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.files import printable
from skysweep.core.settings import Settings, available_cores
from skysweep.footage.transport.chunking import read_file, unread_message
from skysweep.footage.video.card import MemoryCard, Unread
from skysweep.geo.optics import Optics
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.scan.aircraft import FileEnds, name_drones
from skysweep.pipeline.scan.journal import Journal, PartId
from skysweep.pipeline.scan.parts import Part, split
from skysweep.search.incidents.examination import GLIMPSES_KEPT_S
from skysweep.search.incidents.looks import Look
from skysweep.search.store.editions import Edition, NotAnalysed, queue_edition, queue_hole, queue_unread
from skysweep.search.store.store import Store
from skysweep.search.tracking.merger import Merger

_MAX_WORKERS = 16
_CRASHES_A_PART = 2
"""The first may have been another part's, so a suspected part is then analysed by itself."""


def scan_method(settings: Settings) -> str:
    """All but the footage that decides what a look holds. A scan is not resumed once this has changed."""
    models, chosen = settings.models, [*settings.terrain.files, *filter(None, [settings.models.folder])]
    files = sorted(file for path in chosen for file in (path, *path.rglob("*")) if file.is_file())
    stamps = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
    options = settings.search, settings.terrain, models.enhancement, models.edge_filter, models.precision
    return ascii((version("skysweep"), options, stamps))


class _Analysed(NamedTuple):
    looks: list[Look]
    problems: list[str]
    is_done: bool


@dataclass
class Scan:
    """Analyses parts of the files side by side, and merges their looks in the order of capture.

    The result therefore does not depend on which part was quickest, or on how often the scan was resumed.
    """

    settings: Settings
    card: MemoryCard
    journal: Journal
    on_progress: Callable[[float], object]
    """Gets each further stretch of video that is done, in seconds; a photo counts as one."""
    on_error: Callable[[InputError], None]
    optics: Optics | None = None
    log: Path | None = None
    zone: tzinfo | None = None
    _thread: threading.local = field(default_factory=threading.local)
    _stopped: threading.Event = field(default_factory=threading.Event)
    _unread: dict[Path, Unread] = field(default_factory=dict)
    _finished: set[Path] = field(default_factory=set)

    def analyse(self) -> Generator[None]:
        """Pauses whenever a part has been saved. Closing it saves what the running parts have so far."""
        parts = self._due_parts()
        first = deque(islice(parts, min(available_cores(), _MAX_WORKERS)))
        workers = max(len(first), 1)
        cv2.setNumThreads(threads := available_cores() // workers)
        running: deque[tuple[PartId, Future[_Analysed]]] = deque()

        def save_until(most_running: int) -> Iterator[None]:
            while len(running) > most_running:
                self.journal.save(running[0][0], *running[0][1].result())
                running.popleft()
                yield

        with ThreadPoolExecutor(workers) as pool:
            try:
                for name, part, is_suspect in chain((first.popleft() for _ in range(len(first))), parts):
                    yield from save_until(0 if is_suspect else workers + 1)
                    running.append((name, pool.submit(self._analyse_part, part, threads)))
                    yield from save_until(0 if is_suspect else workers + 1)
                yield from save_until(0)
            finally:
                self._stopped.set()
                for name, future in running:
                    if not future.exception():  # If it has one, so has the scan, which is ending.
                        self.journal.save(name, *future.result())
        self._finished = set(self.card.lengths_s)
        for path in self.card.lengths_s:
            if path not in self._unread and (problem := self._problem(path)):
                self.on_error(InputError(f"{path}: {problem}"))

    def merge(self, store: Store) -> None:
        """Fill an emptied store with all that has been analysed, and with the list of what has not."""
        files = list(self.card.lengths_s)
        ends = {path: looks for path in files if (looks := self.journal.ends(path))}
        spans = {path: FileEnds(first.location, last.location) for path, (first, last) in ends.items()}
        drones = dict(zip(files, name_drones(files, spans), strict=True))
        store.redis.flushdb()
        store.check_format()
        # Crops that expired while a long scan was merged would make its result depend on the machine's speed.
        merger = Merger(store, self.settings.search, None if self._finished else GLIMPSES_KEPT_S)
        for path, look in self.journal.looks(files):
            merger.merge(replace(look, recording=look.recording.model_copy(update={"drone": drones[path]})))
        unread = [each for each in self.card.unread if each.is_footage]
        with store.redis.pipeline() as pipe:
            for path in files:
                problem = self._problem(path)
                if path not in ends:
                    unread.append(Unread(path, problem or "the scan has not reached it"))
                    continue
                recording = ends[path][0].recording.model_copy(update={"drone": drones[path]})
                queue_edition(
                    pipe, recording, Edition(recording.edition, recording.telemetry_grade, is_sent=True)
                )
                if problem:
                    queue_hole(pipe, recording.id, NotAnalysed(recording.drone, recording.source, problem))
            for each in unread:
                folder = printable(each.path.absolute().parent.name)[:100].strip()
                queue_unread(pipe, unread_message(drones.get(each.path, folder or "scan"), each))
            pipe.execute()

    def _problem(self, path: Path) -> str | None:
        problems = [self._unread[path].reason] if path in self._unread else self.journal.problems(path)
        if not problems and path in self._finished and not self.journal.ends(path):
            return "no frame can be decoded"
        more = f", and in {len(problems) - 1} more places" if problems[1:] else ""
        return printable(problems[0]) + more if problems else None

    def _due_parts(self) -> Iterator[tuple[PartId, Part, bool]]:
        """Each with whether it is suspected of a crash."""
        for path in self.card.lengths_s:
            for part in self._parts(path):
                name, last = PartId(path, part.first.sequence), part.chunks[-1]
                if last.damage:
                    self._unread[path] = Unread(path, last.damage)
                crashes = self.journal.begin(name, last.recording)
                if crashes is not None and crashes < _CRASHES_A_PART:
                    yield name, part, crashes > 0
                    continue
                if crashes is not None:
                    skipped = f"the video from {part.start_s:.0f} s crashes the decoder, and is skipped"
                    self.journal.save(name, [], [skipped], is_done=True)
                self.on_progress(max(chunk.start_s for chunk in part.chunks) - part.start_s or 1)

    def _parts(self, path: Path) -> Iterator[Part]:
        try:
            yield from split(
                read_file(path, "unnamed", self.on_error, optics=self.optics, log=self.log, zone=self.zone)
            )
        except Exception as error:  # Whatever one file holds, the others must go on.
            self._unread[path] = Unread(path, _reason(error).removeprefix(f"{path}: "))
            self.on_error(InputError(f"{path}: {self._unread[path].reason}"))

    def _analyse_part(self, part: Part, threads: int) -> _Analysed:
        if not hasattr(self._thread, "tools"):
            self._thread.tools = Models(self.settings, threads)
        tools: Models = self._thread.tools
        looks: list[Look] = []
        problems: list[str] = []
        source, done_s = part.first.recording.source, part.start_s
        try:
            frames, analyser = tools.frames(part.first, PoseTrack(), problems.append), tools.analyser()
            for frame in part.frames(frames):
                if self._stopped.is_set():
                    return _Analysed(looks, [*problems, f"the scan stopped at {done_s:.0f} s"], is_done=False)
                looks.append(analyser.analyse(frame))
                self.on_progress(1 if frame.is_photo else max(frame.video_time_s - done_s, 0))
                done_s = max(frame.video_time_s, done_s)
        except ServiceError:
            raise
        except Exception as error:  # As for a file.
            return _Analysed(looks, [*problems, _reason(error).removeprefix(f"{source}: ")], is_done=False)
        return _Analysed(looks, problems, is_done=True)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"it could not be analysed: {error!r:.200}"
