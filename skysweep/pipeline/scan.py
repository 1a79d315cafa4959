"""Runs the pipeline over recorded videos, as fast as it can."""

import pickle
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from skysweep.errors import InputError, ServiceError
from skysweep.incidents.looks import Look
from skysweep.incidents.merger import Merger
from skysweep.incidents.store import Store
from skysweep.pipeline.analyser import FrameAnalyser
from skysweep.pipeline.backends import analyser_factory
from skysweep.pipeline.picker import Frame, FramePicker
from skysweep.pipeline.prefetch import prefetch
from skysweep.settings import Settings, available_cores
from skysweep.transport.chunking import read_chunks
from skysweep.video.files import unique_stems
from skysweep.video.reader import VideoFile

_MAX_WORKERS = 16


class Scan:
    """Analyses files side by side, then merges their looks in the order of capture.

    The result therefore does not depend on which file happened to be quickest.
    """

    def __init__(
        self,
        settings: Settings,
        on_progress: Callable[[float], object],
        on_error: Callable[[InputError], None],
    ) -> None:
        """`on_progress` gets each further stretch of video that is done, in seconds."""
        self._settings, self._on_progress, self._on_error = settings, on_progress, on_error
        self._thread = threading.local()
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def run(self, videos: Sequence[Path], store: Store) -> None:
        """Merge what the videos show into `store`. After Ctrl-C, that is what was analysed until then."""
        workers = max(min(len(videos), available_cores(), _MAX_WORKERS), 1)
        # Looks wait on disk, so that memory does not grow with the footage.
        with closing(sqlite3.connect("", check_same_thread=False)) as looks:
            looks.execute("CREATE TABLE looks (time REAL, drone TEXT, look BLOB)")

            def keep(video: Path, drone: str) -> None:
                for look in self._looks(video, drone, threads=available_cores() // workers):
                    with self._lock:
                        looks.execute(
                            "INSERT INTO looks VALUES (?, ?, ?)", (look.time, drone, pickle.dumps(look))
                        )

            pool = ThreadPoolExecutor(workers)
            try:
                list(pool.map(keep, videos, unique_stems(videos)))
            finally:
                self._stopped.set()
                pool.shutdown(cancel_futures=True)
                merger = Merger(store, self._settings.search)
                for (look,) in looks.execute("SELECT look FROM looks ORDER BY time, drone"):
                    merger.merge(pickle.loads(look))

    def _looks(self, path: Path, drone: str, threads: int) -> Iterator[Look]:
        if not hasattr(self._thread, "new_analyser"):
            self._thread.new_analyser = analyser_factory(self._settings, threads)
        analyser: FrameAnalyser = self._thread.new_analyser()
        done_s = duration_s = 0.0
        try:
            with VideoFile(path) as video, closing(prefetch(self._frames(video, drone))) as frames:
                duration_s = video.duration_s
                for frame in frames:
                    if self._stopped.is_set():
                        return
                    yield analyser.analyse(frame)
                    self._on_progress(max(frame.video_time_s - done_s, 0))
                    done_s = max(frame.video_time_s, done_s)
        except InputError as error:
            self._on_error(error)
        except ServiceError:
            raise
        except Exception as error:  # Whatever one file holds, the others must go on.
            self._on_error(InputError(f"{path}: could not be analysed: {error!r:.200}"))
        self._on_progress(max(duration_s - done_s, 0))

    def _frames(self, video: VideoFile, drone: str) -> Iterator[Frame]:
        problems: list[str] = []
        picker, picked = None, 0
        for chunk in read_chunks(video, drone, self._on_error):
            picker = picker or FramePicker(chunk, self._settings.search.look_interval_s, problems.append)
            for frame in picker.finish() if chunk.last else picker.feed(chunk):
                picked += 1
                yield frame
        if not picked:
            raise InputError(f"{video.path}: no frame can be decoded")
        if problems:
            more = f", and in {len(problems) - 1} more places" if problems[1:] else ""
            raise InputError(f"{video.path}: {problems[0]}{more}")
