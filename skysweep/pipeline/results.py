"""What `scan` leaves behind. The writers are imported only when there is something to write."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from skysweep.errors import InputError
from skysweep.incidents import keys
from skysweep.incidents.incident import Incident
from skysweep.incidents.store import Store
from skysweep.media.views import run_view
from skysweep.operations.state import Operation, TimeZone, queue_operation
from skysweep.settings import Settings
from skysweep.video.files import printable

_logger = logging.getLogger(__name__)


def scan_operation(footage: Path, time_zone: str | None) -> Operation:
    """Named after its footage. Raises `InputError` for an unknown zone."""
    try:
        zone = TypeAdapter(TimeZone).validate_python(time_zone or "")
    except ValidationError:
        raise InputError(f"--time-zone: {time_zone!r} is not an IANA name, such as Europe/Zagreb") from None
    return Operation(name=f"Scan of {printable(footage.absolute().name):.100}", time_zone=zone)


def write_results(
    store: Store, settings: Settings, operation: Operation, files: Sequence[Path], out: Path, infix: str = ""
) -> list[Incident]:
    """Write the pictures, the exports and the archive, each whole or not at all, with `infix` in its name."""
    from skysweep.handoff.entries import Snapshot
    from skysweep.handoff.exports import EXPORTS, geojson
    from skysweep.media.footage import remember_files
    from skysweep.operations.archive import write_archive

    with store.redis.pipeline() as pipe:
        queue_operation(pipe, operation)
        pipe.execute()
    snapshot = Snapshot(store)
    links = _write_pictures(store, snapshot.incidents, out)
    writers = {name: export.write for name, export in EXPORTS.items()}
    writers["incidents.geojson"] = lambda snapshot: geojson(snapshot, links.__getitem__)
    for name, write in writers.items():
        partial = out / f".{name}.partial"
        partial.write_bytes(write(snapshot))
        partial.replace(out / name.replace(".", f"{infix}."))
    remember_files(store, files, {run.best.source for each in snapshot.incidents for run in each.runs})
    _spare_reviews(archive := out / f"operation{infix}.skysweep")
    write_archive(store.redis, settings, archive)
    return snapshot.incidents


def _write_pictures(store: Store, incidents: Sequence[Incident], out: Path) -> dict[int, str]:
    (out / "pictures").mkdir(exist_ok=True)
    links = {}
    for incident in incidents:
        if run := incident.best_run:
            jpeg = run_view(store, run, side_px=192)
            # Named by content, so that a later scan into this folder cannot change an earlier one's picture.
            links[incident.id] = f"pictures/{incident.id}-{hashlib.sha256(jpeg).hexdigest()[:8]}.jpg"
            (out / links[incident.id]).write_bytes(jpeg)
    return links


def _spare_reviews(archive: Path) -> None:
    """`review` saves into the archive, and no scan could make that work again."""
    from skysweep.coverage.areas import AREAS
    from skysweep.operations.archive import read_parts

    with suppress(InputError):  # One that cannot be read here may still hold reviews.
        if not archive.exists() or all(
            part.key.decode() not in (keys.REVIEWED, AREAS) for part in read_parts(archive)
        ):
            return
    aside = archive.with_stem(f"{archive.stem}-reviewed-{archive.stat().st_mtime_ns // 1_000_000}")
    archive.replace(aside)
    _logger.info("The earlier results had been reviewed, and are kept as %s", aside)
