"""Closing, reopening, replacing, restoring and purging the operation of a running server."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout
from redis import ResponseError

from skysweep.errors import ConflictError, ServiceError
from skysweep.incidents import keys
from skysweep.incidents.store import Store
from skysweep.media.keeper import keep_footage
from skysweep.operations.archive import SUFFIX, pack_archive, read_manifest, write_archive
from skysweep.operations.contents import content_keys
from skysweep.operations.restore import clear_stage, load_archive, queue_fresh_start, require_empty
from skysweep.operations.state import Operation, change_operation, current_operation
from skysweep.pipeline.backends import open_log
from skysweep.pipeline.backlog import deferred_seconds
from skysweep.settings import Settings
from skysweep.sources.spool import empty_spools
from skysweep.transport.replay import purge_video

_WAIT_S = 60
_HEARTBEATS = keys.heartbeat(0).removesuffix("0") + "*"


def archive_name(operation: Operation) -> str:
    """Safe as a file's name and in a header."""
    words = re.findall(r"[a-z0-9]+", operation.name.lower())
    return "-".join([f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}", *words, operation.id]) + SUFFIX


class Lifecycle:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._redis, self._settings = store, store.redis, settings

    def change(self, **changes: str) -> Operation:
        with self._alone():
            return change_operation(self._redis, **changes)

    def close(self) -> Operation:
        """Returns once no ingest actor writes any more."""
        with self._alone():
            return self._close()

    def pack(self, file: IO[bytes]) -> None:
        """Archive the operation as it is now, open or closed."""
        with self._alone():
            keep_footage(self._store, self._settings)
            pack_archive(self._redis, file)

    def start_new(self, operation: Operation, force: bool = False) -> Path | None:
        """Returns the archive of the old one, unless that was empty."""

        def replace(pipe: Any) -> Path | None:
            if old := content_keys(pipe):
                path.parent.mkdir(0o700, exist_ok=True)
                write_archive(self._redis, self._settings, path)
            _queue_replacement(pipe, old, operation)
            return path if old else None

        keep_footage(self._store, self._settings)  # Before the closing, since it can take a while.
        with self._stopped() as closed:
            if not force and (waiting_s := sum(deferred_seconds(self._redis).values())):
                raise ConflictError(
                    f"{math.ceil(waiting_s)} s of video is not analysed yet, and may show someone: keep the "
                    "operation open until that is done, or use `skysweep operation new --force`"
                )
            path = self._settings.data_dir / "archives" / archive_name(closed)
            # An edit that was under way at the closing makes an event, and so a second attempt.
            kept: Path | None = self._redis.transaction(replace, keys.EVENTS, value_from_callable=True)
            return kept

    def restore(self, file: IO[bytes]) -> Operation:
        read_manifest(file)
        require_empty(self._redis)
        with self._stopped():
            return load_archive(self._redis, file)

    def purge(self, confirmed_id: str) -> Operation:
        """Delete the operation and all video. A purge that fails part way can be repeated."""
        with self._stopped(confirmed_id):
            fresh = Operation()
            empty_spools(self._settings.data_dir)
            purge_video(open_log(self._settings), self._redis)
            clear_stage(self._redis)
            self._redis.transaction(
                lambda pipe: _queue_replacement(pipe, content_keys(pipe), fresh), keys.EVENTS
            )
            self._rewrite_append_only_file()
            return fresh

    @contextmanager
    def _alone(self) -> Iterator[None]:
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
        with self._alone():
            before = current_operation(self._redis)
            if expected_id not in (None, before.id):
                raise ConflictError("to confirm, give the id of the current operation")
            try:
                yield self._close()
            except BaseException:
                if current_operation(self._redis).id == before.id:
                    change_operation(self._redis, state=before.state)
                raise

    def _close(self) -> Operation:
        operation = change_operation(self._redis, state="closed")

        def all_have_seen() -> bool:
            beats = {self._redis.get(key) for key in self._redis.keys(_HEARTBEATS)}
            return beats <= {None, f"{operation.id}:closed".encode()}

        _wait_until(all_have_seen, "an ingest actor has not stopped")
        return operation

    def _rewrite_append_only_file(self) -> None:
        """Until it is rewritten, it holds every picture that was ever stored."""

        def is_idle() -> bool:
            info = self._redis.info("persistence")
            return not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"])

        problem = "the operation is purged, but Redis's append-only file still holds it"
        try:
            if not self._redis.info("persistence")["aof_enabled"]:
                return
            _wait_until(is_idle, problem)  # A rewrite under way began before the purge.
            self._redis.bgrewriteaof()
            _wait_until(is_idle, problem)
            if self._redis.info("persistence")["aof_last_bgrewrite_status"] != "ok":
                raise ServiceError(f"{problem}: see Redis's log")
        except ResponseError as error:
            raise ServiceError(f"{problem}: {error}") from error


def _queue_replacement(pipe: Any, old: list[bytes], operation: Operation) -> None:
    pipe.multi()
    if old:
        pipe.unlink(*old)
    queue_fresh_start(pipe, operation)


def _wait_until(condition: Callable[[], bool], problem: str) -> None:
    deadline = time.monotonic() + _WAIT_S
    while not condition():
        if time.monotonic() > deadline:
            raise ServiceError(f"{problem} after {_WAIT_S} s")
        time.sleep(0.05)
