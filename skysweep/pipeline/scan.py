"""Runs the pipeline over recorded videos and photos, as fast as it can."""

import pickle
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import cv2

from skysweep.errors import InputError, ServiceError
from skysweep.geo.optics import Optics
from skysweep.incidents.looks import Look
from skysweep.incidents.merger import Merger
from skysweep.incidents.store import Store
from skysweep.pipeline.aircraft import Span, name_drones
from skysweep.pipeline.parts import Part, split
from skysweep.pipeline.tools import Tools
from skysweep.settings import Settings, available_cores
from skysweep.telemetry.pose import PoseTrack
from skysweep.transport.chunking import read_file

_MAX_WORKERS = 16


@dataclass
class Scan:
    """Analyses parts of the files side by side, then merges their looks in the order of capture.

    The result therefore does not depend on which part happened to be quickest.
    """

    settings: Settings
    on_progress: Callable[[float], object]
    """Gets each further stretch of video that is done, in seconds; a photo counts as one."""
    on_error: Callable[[InputError], None]
    optics: Optics | None = None
    log: Path | None = None
    _thread: threading.local = field(default_factory=threading.local)
    _stopped: threading.Event = field(default_factory=threading.Event)
    _problems: dict[Path, list[str]] = field(default_factory=lambda: defaultdict(list))
    _failed: set[Path] = field(default_factory=set)

    def run(self, files: Sequence[Path], store: Store) -> None:
        """Merge what the files show into `store`. After Ctrl-C, that is what was analysed until then."""
        spans: dict[Path, Span] = {}
        # Looks wait on disk, so that memory does not grow with the footage.
        with closing(sqlite3.connect("")) as kept:
            kept.execute("CREATE TABLE looks (time REAL, file INTEGER, look BLOB)")

            def keep(index: int, looks: list[Look]) -> None:
                for look in looks:
                    kept.execute("INSERT INTO looks VALUES (?, ?, ?)", (look.time, index, pickle.dumps(look)))
                    span = spans.get(files[index])
                    spans[files[index]] = Span(span.first if span else look.whereabouts, look.whereabouts)

            try:
                self._analyse(files, keep)
            finally:
                merger, drones = Merger(store, self.settings.search), name_drones(files, spans)
                for index, stored in kept.execute("SELECT file, look FROM looks ORDER BY time, file"):
                    look = pickle.loads(stored)
                    recording = look.recording.model_copy(update={"drone": drones[index]})
                    merger.merge(replace(look, recording=recording))
        for path, problems in self._problems.items():
            more = f", and in {len(problems) - 1} more places" if problems[1:] else ""
            if problems and path in spans:
                self.on_error(InputError(f"{path}: {problems[0]}{more}"))
            elif path not in spans and path not in self._failed:
                self.on_error(InputError(f"{path}: no frame can be decoded"))

    def _analyse(self, files: Sequence[Path], keep: Callable[[int, list[Look]], None]) -> None:
        parts = ((index, part) for index, path in enumerate(files) for part in self._parts(path))
        first = deque(islice(parts, min(available_cores(), _MAX_WORKERS)))
        workers = max(len(first), 1)
        cv2.setNumThreads(threads := available_cores() // workers)
        running: deque[tuple[int, Future[list[Look]]]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            try:
                for index, part in chain((first.popleft() for _ in range(len(first))), parts):
                    running.append((index, pool.submit(self._looks, files[index], part, threads)))
                    while len(running) > workers + 1:
                        running[0][1].result()
                        index, done = running.popleft()
                        keep(index, done.result())
                for _, future in running:
                    future.result()
            finally:
                self._stopped.set()
                for index, future in running:
                    if not future.exception():
                        keep(index, future.result())

    def _parts(self, path: Path) -> Iterator[Part]:
        with self._reporting(path):
            yield from split(read_file(path, "unnamed", self.on_error, optics=self.optics, log=self.log))

    def _looks(self, path: Path, part: Part, threads: int) -> list[Look]:
        if not hasattr(self._thread, "tools"):
            self._thread.tools = Tools(self.settings, threads)
        tools: Tools = self._thread.tools
        looks: list[Look] = []
        with self._reporting(path):
            frames, analyser = (
                tools.frames(part.first, PoseTrack(), self._problems[path].append),
                tools.analyser(),
            )
            done_s = part.start_s
            for frame in part.frames(frames):
                if self._stopped.is_set():
                    break
                looks.append(analyser.analyse(frame))
                self.on_progress(1 if frame.is_photo else max(frame.video_time_s - done_s, 0))
                done_s = max(frame.video_time_s, done_s)
        return looks

    @contextmanager
    def _reporting(self, path: Path) -> Iterator[None]:
        try:
            yield
        except ServiceError:
            raise
        except Exception as error:  # Whatever one file holds, the others must go on.
            self._failed.add(path)
            known = isinstance(error, InputError)
            self.on_error(
                InputError(str(error) if known else f"{path}: could not be analysed: {error!r:.200}")
            )
