"""An archive on the map, with only Redis behind it. Verdicts go back into the file."""

import logging
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import SecretStr

from skysweep.core.background import repeating
from skysweep.core.errors import InputError
from skysweep.core.http.server import serve_in_thread
from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.redis_client import connect, redis_errors
from skysweep.core.running import claim_folder
from skysweep.core.settings import Settings
from skysweep.core.settings.log import LogSettings
from skysweep.pipeline.scan.results import Results
from skysweep.search.archives.archive import SUFFIX, read_manifest, write_archive
from skysweep.search.archives.restore import load_archive
from skysweep.search.media.retention import retaining_footage
from skysweep.search.store import keys
from skysweep.search.store.operation import change_operation
from skysweep.search.store.store import Store
from skysweep.server.access.links import sign_in_link
from skysweep.server.access.tokens import Token, Tokens
from skysweep.server.api.app import create_app
from skysweep.server.maps.catalogue import open_map_files
from skysweep.server.startup.stack import Stack, local_servers

_OPENED = "skysweep:server:review"
_REST_PER_WRITING = 9

logger = logging.getLogger(__name__)


class OpenReview(NamedTuple):
    stack: Stack
    link: str


@contextmanager
def reviewing(settings: Settings, path: Path, name: str) -> Iterator[OpenReview]:
    """Each edit is on disk at once, in a folder beside the file; after a crash, the next review saves it."""
    file = (path / f"operation{SUFFIX}" if path.is_dir() else path).resolve()
    if not file.is_file():
        raise InputError(f"{path}: expected an archive, or a folder that `scan` wrote")
    read_manifest(file)
    claim_port(settings.port)
    open_map_files(settings.maps)
    folder = file.with_name(f"{file.name}.review")
    # Nobody is told the operator's token, so the page cannot purge or replace what will be saved.
    own = {"token": SecretStr(secrets.token_hex(24)), "log": LogSettings()}
    settings = settings.in_scratch_folder(folder).with_local_models().model_copy(update=own)
    with claim_folder(folder):
        is_saved = not (folder / "redis").exists()
        try:
            with local_servers(settings) as stack, connect(stack.settings) as redis, redis_errors(redis):
                stack.wait_until_ready()
                _save(redis, stack.settings, file)
                is_saved = True
                _open(redis, file)
                is_saved = False
                secret = Tokens(redis, settings).add(Token(name=name, role="coordinator", made_by=name))
                try:
                    with (
                        retaining_footage(stack.settings),
                        _keeping_exports_fresh(redis, file),
                        serve_in_thread(create_app(stack.settings), LOOPBACK, settings.port, "--port"),
                    ):
                        yield OpenReview(stack, sign_in_link(settings, secret))
                finally:
                    _save(redis, stack.settings, file)
                    is_saved = True
        finally:
            if is_saved:
                shutil.rmtree(folder)


def _open(redis: Any, file: Path) -> None:
    redis.flushdb()
    redis.set(keys.FORMAT, keys.FORMAT_VERSION)
    written_at = _written_at(file)
    load_archive(redis, file)
    change_operation(redis, state="open")
    store = Store(redis)
    for drone in store.drones():  # Or each would show as a drone in the air that has fallen silent.
        store.update_drone(drone.id, lambda record: setattr(record, "ended", True))
    redis.hset(_OPENED, mapping={"written_at": written_at, "event": _last_event(redis)})


def _save(redis: Any, settings: Settings, file: Path) -> None:
    """A file that was only looked at is left alone, and so is one that has been replaced meanwhile."""
    event = redis.hget(_OPENED, "event")
    if event is None or event == _last_event(redis):
        return
    if _was_replaced(redis, file):
        file = file.with_stem(f"{file.stem}-reviewed-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
    elif results := Results.beside(file):
        results.write_exports(Store(redis))
    write_archive(redis, settings, file)
    redis.delete(_OPENED)
    logger.info("The review is saved in %s", file)


def _keeping_exports_fresh(redis: Any, file: Path) -> AbstractContextManager[None]:
    """Someone may copy a scan's GPX to a team while the review goes on."""
    results, written = Results.beside(file), _last_event(redis)

    def step() -> float:
        nonlocal written
        started, event = time.monotonic(), _last_event(redis)
        if results and event != written and not _was_replaced(redis, file):
            results.write_exports(Store(redis))
            written = event
        return max((time.monotonic() - started) * _REST_PER_WRITING, 1.0)

    return repeating("Rewriting the scan's files", step)


def _was_replaced(redis: Any, file: Path) -> bool:
    return file.exists() and _written_at(file) != redis.hget(_OPENED, "written_at")


def _written_at(file: Path) -> bytes:
    return read_manifest(file).written_at.isoformat().encode()


def _last_event(redis: Any) -> bytes:
    return bytes(redis.xrevrange(keys.EVENTS, count=1)[0][0])
