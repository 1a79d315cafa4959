"""The ingest actor."""

import logging
import os
import threading

import ray

from skysweep.core.logs import log_to
from skysweep.core.settings import Settings
from skysweep.search.alarms import alarm_on_errors

_LEAVE_TIMEOUT_S = 10

logger = logging.getLogger("skysweep.actors")


class IngestActor:
    """Starts its work in the constructor, since that is all that Ray runs again after a crash."""

    def __init__(self, settings: Settings, index: int) -> None:
        import cv2  # These are imported here, so that the driver never loads them.

        from skysweep.pipeline.live.worker import Worker

        cv2.setNumThreads(1)
        log_to(settings.data_dir / "logs" / f"ingest-{index}.log", settings)
        alarm_on_errors(settings)
        if ray.get_runtime_context().was_current_actor_reconstructed:
            logger.error("Ingest actor %d died, and has been started again", index)

        def work() -> None:
            try:
                Worker(settings, index, self._stop).run()
            except BaseException:
                logger.exception("Ingest actor %d failed", index)
                os._exit(1)  # So that Ray starts it again.

        self._stop, self._thread = threading.Event(), threading.Thread(target=work, daemon=True)
        self._thread.start()

    def report(self) -> str:
        """The id of the node that it runs on."""
        return str(ray.get_runtime_context().get_node_id())

    def leave(self) -> None:
        """Hand its drones to the others now, and not only when its leases run out."""
        self._stop.set()
        self._thread.join(_LEAVE_TIMEOUT_S)
