"""The ingest actor."""

import threading

from skysweep.settings import Settings


class IngestActor:
    """Starts its work in the constructor, since that is all that Ray runs again after a crash."""

    def __init__(self, settings: Settings, index: int) -> None:
        from skysweep.pipeline.worker import run_worker  # Here, so that the driver never loads it.

        threading.Thread(target=run_worker, args=(settings, index), daemon=True).start()
