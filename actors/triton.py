"""The actor that runs Triton on a node that offers to."""

import logging

import ray

from skysweep.core.membership import Member
from skysweep.core.settings import Settings
from skysweep.search.alarms import alarm_on_errors
from skysweep.server.startup.triton_server import local_triton

logger = logging.getLogger("skysweep.actors")


class TritonActor:
    """The server is a child process of the actor, so it ends when the actor does."""

    def __init__(self, settings: Settings, token: str, index: int) -> None:
        alarm_on_errors(settings)
        member = Member(ray.util.get_node_ip_address(), token)  # type: ignore[no-untyped-call]
        folder = settings.data_dir / f"triton-node-{index}"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._server, models = local_triton(folder, settings.cache_dir, settings.models, member)
        self._address, self._ready = models.triton_address, False

    def report(self) -> str | None:
        """The server's address, while it is ready. Starts it if it is not running."""
        if not self._server.running:
            if self._ready:
                logger.error("Triton at %s stopped, and is being started again", self._address)
            self._ready = False
            self._server.start()
        self._ready = self._ready or self._server.is_ready()
        return self._address if self._ready else None

    def leave(self) -> None:
        self._server.stop()
