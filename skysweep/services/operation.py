"""A running operation: its data folder, its servers, and the actors on Ray."""

import pkgutil
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from pydantic import SecretStr

from skysweep.errors import ServiceError
from skysweep.pipeline.backends import open_ensemble
from skysweep.pipeline.tools import open_terrain
from skysweep.services.process import LOOPBACK, claim_port, write_private
from skysweep.services.running import advertise
from skysweep.services.source_service import supervised_sources
from skysweep.services.stack import Stack, local_servers
from skysweep.settings import Settings


def sign_in_link(settings: Settings) -> str:
    """A link that opens the map, signed in."""
    token = settings.token.get_secret_value() if settings.token else ""
    return f"http://{LOOPBACK}:{settings.port}/signin?token={token}"


@contextmanager
def run_operation(settings: Settings) -> Iterator[Stack]:
    """Start everything and wait until it is ready; stop it all afterwards."""
    with _claim_folder(settings):
        claim_port(settings.port)
        claim_port(host=str(settings.sources.address))
        # Bad terrain or a bad model is one clear line here, and a stack trace inside an actor or Triton.
        open_terrain(settings)
        if settings.models.backend == "local" or settings.models.triton_address is None:
            open_ensemble(settings.with_local_models(), threads=1)
        settings = settings.model_copy(update={"token": settings.token or _kept_token(settings)})
        with local_servers(settings) as stack:
            application = pkgutil.resolve_name(settings.ray.application)
            with (
                application(stack.settings, stack.wait_until_ready),
                supervised_sources(stack.settings),
                advertise(stack.settings),
            ):
                yield stack


@contextmanager
def _claim_folder(settings: Settings) -> Iterator[None]:
    settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(settings.data_dir / "lock").acquire(blocking=False)
    except Timeout:
        raise ServiceError(f"Skysweep is already running in {settings.data_dir}") from None
    with lock:
        yield


def _kept_token(settings: Settings) -> SecretStr:
    path = settings.data_dir / "token"
    if not path.exists() or not path.read_text().strip():
        write_private(path, secrets.token_hex(24) + "\n")
    return SecretStr(path.read_text().strip())
