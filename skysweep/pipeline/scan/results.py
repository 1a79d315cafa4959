"""What `scan` leaves behind. The writers are imported only when there is something to write."""

import hashlib
import logging
import shutil
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from skysweep.core.errors import InputError, SkysweepError
from skysweep.core.files import replacing
from skysweep.core.settings import available_cores
from skysweep.search.archives.archive import SUFFIX, read_parts, write_archive
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.run import Run
from skysweep.search.media.views import run_view
from skysweep.search.store.operation import Operation
from skysweep.search.store.store import Store

if TYPE_CHECKING:
    from skysweep.pipeline.scan.analysis import Scan

PARTIAL = ".partial"
_GEOJSON = "incidents.geojson"
_LEAST_REST_S = 5.0
_REST_PER_REFRESH = 19
"""Each refresh merges everything again, so they are spaced to take a twentieth of the time."""

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    """One set of files in a folder: the finished ones, or with `infix` in their names the partial ones."""

    folder: Path
    infix: str = ""

    @classmethod
    def beside(cls, archive: Path) -> "Results | None":
        """The set that an archive belongs to, if `scan` wrote it."""
        sets = cls(archive.parent), cls(archive.parent, PARTIAL)
        return next((each for each in sets if each.archive == archive and each.geojson.exists()), None)

    @property
    def archive(self) -> Path:
        return self._path(f"operation{SUFFIX}")

    @property
    def geojson(self) -> Path:
        return self._path(_GEOJSON)

    def write(self, store: Store, operation: Operation, files: Sequence[Path]) -> None:
        """The exports, the pictures and the archive of a scan of `files`."""
        from skysweep.search.media.footage import remember_files

        store.operation.save(operation)
        incidents = self.write_exports(store)
        remember_files(store, files, {run.best.source for each in incidents for run in each.runs})
        self._spare_reviews()
        write_archive(store, self.archive)

    def write_exports(self, store: Store) -> list[Incident]:
        """Write every export and picture. The positions go first, in case the disk fills."""
        from skysweep.search.exports.entries import Snapshot
        from skysweep.search.exports.formats import all_exports

        snapshot = Snapshot(store)
        runs = {each.id: run for each in snapshot.incidents if (run := each.best_run)}
        links = {
            number: f"{self._pictures.name}/{_picture_name(number, run)}" for number, run in runs.items()
        }
        snapshot.picture_link = links.__getitem__
        for export in sorted(all_exports().values(), key=lambda each: each.file_name != _GEOJSON):
            with replacing(self._path(export.file_name), private=False) as file:
                file.write(export.write(snapshot))
        self._pictures.mkdir(exist_ok=True)
        for number, link in links.items():
            if not (picture := self.folder / link).exists() or not picture.stat().st_size:
                picture.write_bytes(run_view(store, runs[number], side_px=192))
        return snapshot.incidents

    def remove(self) -> None:
        from skysweep.search.exports.formats import all_exports

        self._spare_reviews()
        for path in self.archive, *map(self._path, all_exports()):
            path.unlink(missing_ok=True)
        shutil.rmtree(self._pictures, ignore_errors=True)

    @property
    def _pictures(self) -> Path:
        return self.folder / f"pictures{self.infix}"

    def _path(self, name: str) -> Path:
        return self.folder / name.replace(".", f"{self.infix}.")

    def _spare_reviews(self) -> None:
        """`review` saves into the archive, and no scan could make that work again."""
        archive = self.archive
        with suppress(InputError):  # One that cannot be read here may still hold reviews.
            if not archive.exists() or not any(part.is_review for part in read_parts(archive)):
                return
        aside = archive.with_stem(f"{archive.stem}-reviewed-{archive.stat().st_mtime_ns // 1_000_000}")
        archive.replace(aside)
        _logger.info("The earlier results had been reviewed, and are kept as %s", aside)


def _picture_name(incident: int, run: Run) -> str:
    """After its sighting, so that a later scan into the folder cannot change an earlier one's picture."""
    return f"{incident}-{hashlib.sha256(repr(run.best).encode()).hexdigest()[:8]}.jpg"


def scan_into(out: Path, scan: "Scan", store: Store, operation: Operation) -> None:
    """Run a scan to its end. Partial files are kept fresh meanwhile, and stay if it ends early."""
    from skysweep.pipeline.examination.service import open_examiner

    def write(results: Results) -> None:
        results.write(store, operation, list(scan.card.lengths_s))

    examiner = open_examiner(store, scan.settings, available_cores())
    partial, due_at = Results(out, PARTIAL), time.monotonic() + _LEAST_REST_S
    try:
        with closing(scan.analyse()) as parts:
            for _ in parts:
                if (started := time.monotonic()) > due_at:
                    scan.merge(store)
                    write(partial)
                    now = time.monotonic()
                    due_at = now + max((now - started) * _REST_PER_REFRESH, _LEAST_REST_S)
        scan.merge(store)
        try:
            examiner.finish()
        except SkysweepError as error:  # The incidents are worth more than their verdicts.
            scan.on_error(InputError(f"not every candidate was examined: {error}"))
    except BaseException:
        scan.merge(store)
        write(partial)
        raise
    write(Results(out))
    partial.remove()
