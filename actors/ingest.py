"""The ingest actor."""

import os
import threading
import traceback

import ray

from skysweep.settings import Settings


class IngestActor:
    """Starts its work in the constructor, since that is all that Ray runs again after a crash."""

    def __init__(self, settings: Settings, index: int) -> None:
        from skysweep.pipeline.worker import run_worker  # Here, so that the driver never loads it.

        def work() -> None:
            try:
                run_worker(settings, index)
            except BaseException:
                traceback.print_exc()
                os._exit(1)  # So that Ray starts it again.

        threading.Thread(target=work, daemon=True).start()

    def report(self) -> str:
        """Its node."""
        return str(ray.get_runtime_context().get_node_id())
