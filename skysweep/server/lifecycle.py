"""Closing, reopening, replacing, restoring and purging the operation of a running server."""

import logging
import math
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import IO, NamedTuple

from filelock import FileLock, Timeout

from skysweep.core.errors import ConflictError, ServiceError
from skysweep.core.settings import Settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.log import PacketLog
from skysweep.pipeline.live.partitions import BEHIND_S
from skysweep.pipeline.live.unread import UnreadVideo, unread_video
from skysweep.search.archives.archive import SUFFIX, load_archive, pack_archive, read_manifest, write_archive
from skysweep.search.incidents.drone import Drone
from skysweep.search.media.replay import purge_video
from skysweep.search.media.retention import retain_footage
from skysweep.search.store.operation import Operation, queue_earlier_search
from skysweep.search.store.progress import queue_offsets
from skysweep.search.store.section import Batch
from skysweep.search.store.store import Store
from skysweep.sources.spool import empty_spools

_WAIT_S = 60
_FINISHING_S = 120
"""How long a new operation waits for the old one's video. More than that is for the operator to decide."""
_CATCH_UP_STEP_S = 2.0
"""This is long enough for an actor to notice that the operation is open, and to commit once."""

logger = logging.getLogger(__name__)


class Replaced(NamedTuple):
    archive: Path | None
    """The old operation's archive, unless it was empty."""
    late_alerts: int
    """How many alerts its last video raised, too late for anyone to see them on the map."""


def archive_name(operation: Operation) -> str:
    """The name is safe for a file and in an HTTP header."""
    words = re.findall(r"[a-z0-9]+", operation.name.lower())
    return "-".join([f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}", *words, operation.id]) + SUFFIX


class Lifecycle:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    def change(self, **changes: str) -> Operation:
        with self._locked():
            return self._store.operation.change(**changes)

    def close(self) -> Operation:
        """Returns once no ingest actor writes any more."""
        with self._locked():
            return self._close()

    def pack(self, file: IO[bytes]) -> None:
        """Archive the operation as it is now, open or closed."""
        with self._locked():
            retain_footage(self._store, self._settings)
            pack_archive(self._store, file)

    def start_new(self, operation: Operation, force: bool = False) -> Replaced:
        """Video that waits is analysed into the old operation first; with `force`, it is left unsearched."""

        def archive() -> None:
            path.parent.mkdir(0o700, exist_ok=True)
            write_archive(self._store, path)

        def skip_old_video(batch: Batch) -> None:
            queue_offsets(batch, self._log, unread.ends)
            queue_earlier_search(batch, closed, ended_at)

        retain_footage(self._store, self._settings)  # It is slow, so it comes before the closing.
        ended_at, seen = time.time(), set(self._store.alert_ids())
        with self._stopped() as closed:
            unread = self._finish_video(ended_at, wait=not force)
            if not force:
                self._require_no_waiting_video(unread, ", or use `skysweep operation new --force`")
            if late := self._store.incidents(list(set(self._store.alert_ids()) - seen)):
                retain_footage(self._store, self._settings)
            for drone, duration_ms in unread.durations_ms.items():
                self._store.update_drone(drone, partial(_lose_video, duration_ms / 1000))
            path = self._settings.data_dir / "archives" / archive_name(closed)
            kept = path if self._store.contents.replace(operation, archive, skip_old_video) else None
        if late_alerts := sum(each.status == "new" for each in late):
            logger.error(
                "The last video of %s raised %d alerts that nobody has seen: skysweep review %s",
                *(closed.name, late_alerts, shlex.quote(str(kept))),
            )
        return Replaced(kept, late_alerts)

    def restore(self, file: IO[bytes]) -> Operation:
        read_manifest(file)
        self._store.contents.require_empty()
        asked_at = time.time()
        with self._stopped():
            self._require_no_waiting_video(self._finish_video(asked_at, wait=True))
            return load_archive(self._store, file)

    def purge(self, confirmed_id: str) -> Operation:
        """Delete the operation and all video. A purge that fails part way can be repeated."""
        with self._stopped(confirmed_id):
            fresh = Operation()
            empty_spools(self._settings.data_dir)
            purge_video(self._log, self._store)
            self._store.contents.clear_staged()
            self._store.contents.replace(fresh)
            self._store.contents.erase_from_disk(_wait_until)
            return fresh

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with FileLock(self._settings.data_dir / "operation.lock", blocking=False):
                yield
        except Timeout:
            raise ConflictError("the operation is being archived or changed: try again in a moment") from None
        except OSError as error:
            raise ServiceError(f"{self._settings.data_dir} cannot be used: {error.strerror}") from error

    @contextmanager
    def _stopped(self, expected_id: str | None = None) -> Iterator[Operation]:
        """A failure leaves the operation as open as it was: a search must not stop for a full disk."""
        with self._locked():
            before = self._store.operation.current()
            if expected_id not in (None, before.id):
                raise ConflictError("to confirm, give the id of the current operation")
            try:
                yield self._close()
            except BaseException:
                if self._store.operation.current().id == before.id:
                    self._store.operation.change(state=before.state)
                raise

    def _finish_video(self, until: float, wait: bool) -> UnreadVideo:
        """Open the closed operation for as long as it has video from before `until`. Returns what is left."""
        deadline = time.monotonic() + _FINISHING_S
        while True:
            unread = unread_video(self._log, self._store, until)
            has_work = unread.durations_ms or self._store.backlog.waiting_s()
            if not (wait and has_work and self._store.leases.actors() and time.monotonic() < deadline):
                return unread
            self._store.operation.change(state="open")
            time.sleep(_CATCH_UP_STEP_S)
            while time.monotonic() < deadline and not self._is_caught_up():
                time.sleep(_CATCH_UP_STEP_S)
            self._close()

    def _is_caught_up(self) -> bool:
        is_read = all(each.unread_s < BEHIND_S for each in self._store.leases.actors())
        return is_read and not self._store.backlog.waiting_s()

    def _require_no_waiting_video(self, unread: UnreadVideo, advice: str = "") -> None:
        if waiting_s := unread.durations_ms.total() / 1000 + sum(self._store.backlog.waiting_s().values()):
            raise ConflictError(
                f"{math.ceil(waiting_s)} s of video is not analysed yet, and may show someone: have the "
                f"operation open until that is done{advice}"
            )

    @cached_property
    def _log(self) -> PacketLog:
        return open_log(self._settings)

    def _close(self) -> Operation:
        operation = self._store.operation.change(state="closed")
        _wait_until(
            lambda: self._store.leases.acknowledged() <= {operation.stage}, "an ingest actor has not stopped"
        )
        return operation


def _lose_video(duration_s: float, drone: Drone) -> None:
    drone.gap_s, drone.errors = drone.gap_s + duration_s, drone.errors + 1
    drone.last_error = f"{duration_s:.0f} s of video had not been analysed when the operation ended"


def _wait_until(condition: Callable[[], bool], problem: str) -> None:
    deadline = time.monotonic() + _WAIT_S
    while not condition():
        if time.monotonic() > deadline:
            raise ServiceError(f"{problem} after {_WAIT_S} s")
        time.sleep(0.05)
