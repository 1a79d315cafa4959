"""The ingest actor."""

import os
import threading
import traceback

import ray

from skysweep.settings import Settings

_LEAVE_TIMEOUT_S = 10


class IngestActor:
    """Starts its work in the constructor, since that is all that Ray runs again after a crash."""

    def __init__(self, settings: Settings, index: int) -> None:
        from skysweep.pipeline.worker import run_worker  # Here, so that the driver never loads it.

        def work() -> None:
            try:
                run_worker(settings, index, self._stop)
            except BaseException:
                traceback.print_exc()
                os._exit(1)  # So that Ray starts it again.

        self._stop, self._thread = threading.Event(), threading.Thread(target=work, daemon=True)
        self._thread.start()

    def report(self) -> str:
        """Its node."""
        return str(ray.get_runtime_context().get_node_id())

    def leave(self) -> None:
        """Hand its drones to the others now, and not only when its leases run out."""
        self._stop.set()
        self._thread.join(_LEAVE_TIMEOUT_S)
