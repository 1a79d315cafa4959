"""Runs the pipeline over recorded videos and photos, as fast as it can."""

import pickle
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from skysweep.errors import InputError, ServiceError
from skysweep.geo.optics import Optics
from skysweep.incidents.looks import Look
from skysweep.incidents.merger import Merger
from skysweep.incidents.store import Store
from skysweep.pipeline.aircraft import Span, name_drones
from skysweep.pipeline.frames import Frame
from skysweep.pipeline.prefetch import prefetch
from skysweep.pipeline.tools import Tools
from skysweep.settings import Settings, available_cores
from skysweep.telemetry.pose import PoseTrack
from skysweep.transport.chunking import read_file

_MAX_WORKERS = 16


@dataclass
class Scan:
    """Analyses files side by side, then merges their looks in the order of capture.

    The result therefore does not depend on which file happened to be quickest.
    """

    settings: Settings
    on_progress: Callable[[float], object]
    """Gets each further stretch of video that is done, in seconds; a photo counts as one."""
    on_error: Callable[[InputError], None]
    optics: Optics | None = None
    log: Path | None = None
    _thread: threading.local = field(default_factory=threading.local)
    _stopped: threading.Event = field(default_factory=threading.Event)

    def run(self, files: Sequence[Path], store: Store) -> None:
        """Merge what the files show into `store`. After Ctrl-C, that is what was analysed until then."""
        workers = max(min(len(files), available_cores(), _MAX_WORKERS), 1)
        spans: dict[Path, Span] = {}
        lock = threading.Lock()
        # Looks wait on disk, so that memory does not grow with the footage.
        with closing(sqlite3.connect("", check_same_thread=False)) as looks:
            looks.execute("CREATE TABLE looks (time REAL, file INTEGER, look BLOB)")

            def keep(index: int, path: Path) -> None:
                for look in self._looks(path, threads=available_cores() // workers):
                    with lock:
                        looks.execute(
                            "INSERT INTO looks VALUES (?, ?, ?)", (look.time, index, pickle.dumps(look))
                        )
                        spans[path] = Span(
                            spans[path].first if path in spans else look.whereabouts, look.whereabouts
                        )

            pool = ThreadPoolExecutor(workers)
            try:
                list(pool.map(keep, range(len(files)), files))
            finally:
                self._stopped.set()
                pool.shutdown(cancel_futures=True)
                merger, drones = Merger(store, self.settings.search), name_drones(files, spans)
                for index, stored in looks.execute("SELECT file, look FROM looks ORDER BY time, file"):
                    look = pickle.loads(stored)
                    merger.merge(
                        replace(look, recording=look.recording.model_copy(update={"drone": drones[index]}))
                    )

    def _looks(self, path: Path, threads: int) -> Iterator[Look]:
        if not hasattr(self._thread, "tools"):
            self._thread.tools = Tools(self.settings, threads)
        tools: Tools = self._thread.tools
        analyser, done_s = tools.analyser(), 0.0
        try:
            with closing(prefetch(self._frames(path, tools))) as frames:
                for frame in frames:
                    if self._stopped.is_set():
                        return
                    yield analyser.analyse(frame)
                    self.on_progress(1 if frame.is_photo else max(frame.video_time_s - done_s, 0))
                    done_s = max(frame.video_time_s, done_s)
        except InputError as error:
            self.on_error(error)
        except ServiceError:
            raise
        except Exception as error:  # Whatever one file holds, the others must go on.
            self.on_error(InputError(f"{path}: could not be analysed: {error!r:.200}"))

    def _frames(self, path: Path, tools: Tools) -> Iterator[Frame]:
        problems: list[str] = []
        frames, picked = None, 0
        for chunk in read_file(path, "unnamed", self.on_error, optics=self.optics, log=self.log):
            frames = frames or tools.frames(chunk, PoseTrack(), problems.append)
            for frame in chain(frames.feed(chunk), frames.finish() if chunk.last else ()):
                picked += 1
                yield frame
        if not picked:
            raise InputError(f"{path}: no frame can be decoded")
        if problems:
            more = f", and in {len(problems) - 1} more places" if problems[1:] else ""
            raise InputError(f"{path}: {problems[0]}{more}")
