"""A running operation: its data folder, its servers, and the actors on Ray."""

import pkgutil
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from pydantic import SecretStr

from skysweep.core.background import repeating
from skysweep.core.disk import keep_reserve
from skysweep.core.files import write_private
from skysweep.core.http.server import serve_in_thread
from skysweep.core.logs import log_to
from skysweep.core.process import claim_port
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.redis_server import restore_durability
from skysweep.core.running import advertise, claim_folder
from skysweep.core.settings import Settings
from skysweep.pipeline.analysis.models import open_ensemble, open_opinion, open_terrain
from skysweep.pipeline.examination.service import examining
from skysweep.search.alarms import alarm_on_errors
from skysweep.search.media.retention import retaining_footage
from skysweep.server.access.lan import with_lan_address
from skysweep.server.access.tls import certificate_for
from skysweep.server.handoff.service import handing_off
from skysweep.server.maps.files import open_map_files
from skysweep.server.startup.source_service import supervised_sources
from skysweep.server.startup.stack import Stack, local_servers

_DISK_CHECK_S = 0.5


@contextmanager
def run_operation(settings: Settings) -> Iterator[Stack]:
    """Start everything and wait until it is ready; stop it all afterwards."""
    with claim_folder(settings.data_dir):
        keep_reserve(settings.data_dir)
        settings = with_lan_address(settings)
        if settings.ray.address is None:  # On a cluster, an earlier `up` may have left its proxy there.
            claim_port(settings.port)
        claim_port(host=str(settings.sources.address))
        if settings.web.lan:
            host, port, chosen_by = _network_place(settings)
            claim_port(port, host, chosen_by)
            certificate_for(settings)
        # Bad terrain or a bad model is one clear line here, and a stack trace inside an actor or Triton.
        open_terrain(settings)
        open_map_files(settings.maps)
        if settings.models.backend == "local" or settings.models.triton_address is None:
            open_ensemble(settings.with_local_models(), threads=1)
        if settings.models.backend == "triton":
            open_opinion(settings.with_local_models(), threads=1)
        settings = settings.model_copy(update={"token": settings.token or _kept_token(settings)})
        with local_servers(settings) as stack:
            log_to(settings.data_dir / "logs/up.log", stack.settings)
            alarm_on_errors(stack.settings)
            application = pkgutil.resolve_name(settings.ray.application)
            with (
                guarding_disk(stack.settings, owns_redis=settings.redis_url is None),
                application(stack.settings, stack.wait_until_ready),
                supervised_sources(stack.settings),
                retaining_footage(stack.settings),
                examining(stack.settings),
                handing_off(stack.settings),
                serving_network(stack.settings),
                advertise(stack.settings),
            ):
                yield stack


def guarding_disk(settings: Settings, owns_redis: bool) -> AbstractContextManager[None]:
    redis = connect(settings)

    def step() -> float:
        keep_reserve(settings.data_dir)
        with suppress(StoreError):  # Redis may be down until more of the reserve has been freed.
            if owns_redis:
                restore_durability(redis, settings.data_dir)
        return _DISK_CHECK_S

    return repeating("Keeping the disk's reserve", step)


@contextmanager
def serving_network(settings: Settings) -> Iterator[None]:
    """With `web.lan`, serve the API and map over TLS too. This needs only Redis, so it survives Ray."""
    if not settings.web.lan:
        yield
        return
    from skysweep.server.api.app import create_app

    file = certificate_for(settings).file
    with serve_in_thread(create_app(settings), *_network_place(settings), certificate=file):
        yield


def _network_place(settings: Settings) -> tuple[str, int, str]:
    return str(settings.web.address or settings.sources.address), settings.web.port, "the setting web.port"


def _kept_token(settings: Settings) -> SecretStr:
    path = settings.data_dir / "token"
    if not path.exists() or not path.read_text().strip():
        write_private(path, secrets.token_hex(24) + "\n")
    return SecretStr(path.read_text().strip())
