"""Runs the analyser over recorded videos and photos, on every core."""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from importlib.metadata import version
from pathlib import Path

import cv2

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.files import printable
from skysweep.core.settings import Settings, available_cores
from skysweep.footage.card import MemoryCard, Unread
from skysweep.footage.transport.chunking import read_file, unread_message
from skysweep.footage.video.reader import PICTURE_CODEC
from skysweep.geo.optics import Optics
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.analysis.recording import RecordingAnalyser
from skysweep.pipeline.scan.aircraft import FileEnds, name_drones
from skysweep.pipeline.scan.journal import Analysed, Journal, PartId
from skysweep.pipeline.scan.parts import Assignment, Part, assign, split
from skysweep.search.incidents.examination import GLIMPSES_KEPT_S
from skysweep.search.store.editions import Edition, NotAnalysed, queue_edition, queue_hole, queue_unread
from skysweep.search.store.store import Store
from skysweep.search.tracking.merger import Merger

_MAX_WORKERS = 16
_CRASHES_A_PART = 2
"""The first may have been another part's, so after a crash the scan goes on with one thread."""
_PAUSE_EVERY_S = 0.2


def scan_method(settings: Settings) -> str:
    """All but the footage that decides what a look holds. A scan is not resumed once this has changed."""
    models, chosen = settings.models, [*settings.terrain.files, *filter(None, [settings.models.folder])]
    files = sorted(file for path in chosen for file in (path, *path.rglob("*")) if file.is_file())
    stamps = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
    options = settings.search, settings.terrain, models.enhancement, models.edge_filter, models.precision
    return ascii((version("skysweep"), options, stamps))


@dataclass
class Scan:
    """Analyses the files side by side, and merges their looks in the order of capture.

    The result therefore does not depend on which thread was quickest, or on how often the scan was resumed.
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
    _reported: set[str] = field(default_factory=set)
    _is_finished: bool = False

    def analyse(self) -> Generator[None]:
        """Pauses often, while its threads go on. Closing it saves what they have so far."""
        cores = 1 if self.journal.has_suspects else min(available_cores(), _MAX_WORKERS)
        assignments = assign(self.card.lengths_s, cores)
        workers = min(len(assignments), cores)
        cv2.setNumThreads(threads := available_cores() // workers)
        with ThreadPoolExecutor(workers) as pool:
            running = {pool.submit(self._analyse_in_order, each, threads) for each in assignments}
            try:
                while running:
                    done, running = wait(running, _PAUSE_EVERY_S, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    if running:
                        yield
            finally:
                self._stopped.set()
                pool.shutdown(cancel_futures=True)
        self._is_finished = True
        for path in self.card.lengths_s:
            if problem := self._problem(path):
                self._report(InputError(f"{path}: {problem}"))

    def merge(self, store: Store) -> None:
        """Fill an emptied store with all that has been analysed, and with the list of what has not."""
        files = list(self.card.lengths_s)
        ends = {path: looks for path in files if (looks := self.journal.ends(path))}
        spans = {path: FileEnds(first.location, last.location) for path, (first, last) in ends.items()}
        drones = dict(zip(files, name_drones(files, spans), strict=True))
        store.clear()
        # Crops that expired while a long scan was merged would make its result depend on the machine's speed.
        merger = Merger(store, self.settings.search, None if self._is_finished else GLIMPSES_KEPT_S)
        for path, look in self.journal.looks(files):
            merger.merge(replace(look, recording=look.recording.model_copy(update={"drone": drones[path]})))
        unread = [each for each in self.card.unread if each.is_footage]
        with store.batch() as batch:
            for path in files:
                problem = self._problem(path)
                if path not in ends:
                    unread.append(Unread(path, problem or "the scan has not reached it"))
                    continue
                recording = ends[path][0].recording.model_copy(update={"drone": drones[path]})
                queue_edition(
                    batch, recording, Edition(recording.edition, recording.telemetry_grade, is_sent=True)
                )
                if problem:
                    queue_hole(batch, recording.id, NotAnalysed(recording.drone, recording.source, problem))
            for each in unread:
                folder = printable(each.path.absolute().parent.name)[:100].strip()
                queue_unread(batch, unread_message(drones.get(each.path, folder or "scan"), each))

    def _problem(self, path: Path) -> str | None:
        problems = [self._unread[path].reason] if path in self._unread else self.journal.problems(path)
        if not problems and self._is_finished and not self.journal.ends(path):
            return "no frame can be decoded"
        more = f", and in {len(problems) - 1} more places" if problems[1:] else ""
        return printable(problems[0]) + more if problems else None

    def _analyse_in_order(self, assignment: Assignment, threads: int) -> None:
        learned: dict[str, float] | None = None
        for part in self._parts(assignment):
            name = PartId(assignment.path, part.first.sequence)
            done, crashes = self.journal.begin(name, part.first.recording)
            if done is not None:
                self.on_progress(max(chunk.start_s for chunk in part.chunks) - part.start_s or 1)
                learned = done
                continue
            if crashes >= _CRASHES_A_PART:
                analysed = Analysed(
                    [], [f"the video from {part.start_s:.0f} s crashes the decoder, and is skipped"], {}
                )
            else:
                analysed = self._analyse_part(part, learned, threads)
            self.journal.save(name, analysed)
            learned = analysed.learned

    def _parts(self, assignment: Assignment) -> Iterator[Part]:
        path = assignment.path
        try:
            chunks = read_file(
                path, "unnamed", self._report, optics=self.optics, log=self.log, zone=self.zone
            )
            for part in split(chunks):
                if self._stopped.is_set() or part.start_s >= assignment.until_s:
                    return
                if damage := part.chunks[-1].damage:
                    self._unread[path] = Unread(path, damage)
                if part.start_s >= assignment.from_s:
                    yield part
        except Exception as error:  # Whatever one file holds, the others must go on.
            self._unread[path] = Unread(path, _reason(error).removeprefix(f"{path}: "))

    def _analyse_part(self, part: Part, learned: dict[str, float] | None, threads: int) -> Analysed:
        if not hasattr(self._thread, "models"):
            self._thread.models = Models(self.settings, threads)
        analysed, first, done_s = Analysed([], [], None), part.first, part.start_s
        try:
            analyser = RecordingAnalyser(
                self._thread.models, first, analysed.problems.append, learned=learned
            )
            for look in part.looks(analyser):
                analysed.looks.append(look)
                self.on_progress(1 if first.codec == PICTURE_CODEC else max(look.video_time_s - done_s, 0))
                done_s = max(look.video_time_s, done_s)
                if self._stopped.is_set() and part.chunks:
                    analysed.problems.append(f"the scan stopped at {done_s:.0f} s")
                    return analysed
        except ServiceError:
            raise
        except Exception as error:  # Whatever one part holds, the others must go on.
            analysed.problems.append(_reason(error).removeprefix(f"{first.recording.source}: "))
            return analysed
        return analysed._replace(learned=analyser.learned)

    def _report(self, error: InputError) -> None:
        """Once, though two threads may read one file."""
        if str(error) not in self._reported:
            self._reported.add(str(error))
            self.on_error(error)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"it could not be analysed: {error!r:.200}"
