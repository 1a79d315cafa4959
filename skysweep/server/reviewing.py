"""An archive on the map, with only Redis behind it. Verdicts go back into the file."""

import logging
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path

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
from skysweep.search.archives.archive import SUFFIX, load_archive, read_manifest, write_archive
from skysweep.search.media.retention import retaining_footage
from skysweep.search.store.store import Store
from skysweep.search.store.tokens import Token
from skysweep.server.access.links import sign_in_link
from skysweep.server.access.tokens import Tokens
from skysweep.server.api.app import create_app
from skysweep.server.maps.files import open_map_files
from skysweep.server.startup.stack import Stack, local_servers

_REST_PER_WRITING = 9

logger = logging.getLogger(__name__)


@contextmanager
def reviewing(settings: Settings, path: Path, name: str) -> Iterator[tuple[Stack, str]]:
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
                _save(store := Store(redis), file)  # An earlier review may have crashed before it saved.
                is_saved = True
                _open(store, file)
                is_saved = False
                secret = Tokens(store, settings).add(Token(name=name, role="coordinator", made_by=name))
                try:
                    with (
                        retaining_footage(stack.settings),
                        _keeping_exports_fresh(store, file),
                        serve_in_thread(create_app(stack.settings), LOOPBACK, settings.port, "--port"),
                    ):
                        yield stack, sign_in_link(settings, secret)
                finally:
                    _save(store, file)
                    is_saved = True
        finally:
            if is_saved:
                shutil.rmtree(folder)


def _open(store: Store, file: Path) -> None:
    store.clear()
    written_at = _written_at(file)
    load_archive(store, file)
    store.operation.change(state="open")
    for drone in store.drones():  # Otherwise each would show as a drone that has fallen silent.
        store.update_drone(drone.id, lambda record: setattr(record, "ended", True))
    store.operation.begin_review(written_at)


def _save(store: Store, file: Path) -> None:
    """A file that was only looked at is left alone, and so is one that has been replaced meanwhile."""
    if (opened := store.operation.review()) is None or opened.event == store.operation.last_event():
        return
    if _was_replaced(store, file):
        file = file.with_stem(f"{file.stem}-reviewed-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
    elif results := Results.beside(file):
        results.write_exports(store)
    write_archive(store, file)
    store.operation.end_review()
    logger.info("The review is saved in %s", file)


def _keeping_exports_fresh(store: Store, file: Path) -> AbstractContextManager[None]:
    """Someone may copy a scan's GPX to a team while the review goes on."""
    results, written = Results.beside(file), store.operation.last_event()

    def step() -> float:
        nonlocal written
        started, event = time.monotonic(), store.operation.last_event()
        if results and event != written and not _was_replaced(store, file):
            results.write_exports(store)
            written = event
        return max((time.monotonic() - started) * _REST_PER_WRITING, 1.0)

    return repeating("Rewriting the scan's files", step)


def _was_replaced(store: Store, file: Path) -> bool:
    opened = store.operation.review()
    return file.exists() and (opened is None or _written_at(file) != opened.written_at)


def _written_at(file: Path) -> str:
    return read_manifest(file).written_at.isoformat()
