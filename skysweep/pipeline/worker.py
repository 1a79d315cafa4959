"""Keeps an `Ingest` going while services fail and return."""

import logging
import time
from contextlib import closing
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import NoReturn

import cv2

from skysweep.incidents import keys
from skysweep.incidents.store import Store
from skysweep.pipeline.backends import open_log
from skysweep.pipeline.ingest import Ingest
from skysweep.pipeline.tools import Tools
from skysweep.services.redis_client import connect
from skysweep.settings import Settings, available_cores
from skysweep.transport.log import PARTITIONS

_HEARTBEAT_S = 30
_RETRY_S = 1.0

logger = logging.getLogger(__name__)


def run_worker(settings: Settings, index: int) -> NoReturn:
    """Do the share of the work that falls to ingest actor `index`."""
    count = settings.ray.ingest_actors
    cv2.setNumThreads(1)
    _log_to(settings.data_dir / "logs" / f"ingest-{index}.log")
    store = Store(connect(settings))
    partitions = range(index, PARTITIONS, count)
    tools = None
    while True:
        try:
            tools = tools or Tools(settings, threads=max(available_cores() // count, 1))
            with closing(open_log(settings).reader(partitions)) as reader:
                ingest = Ingest(reader, store, tools)
                while True:
                    store.redis.set(keys.heartbeat(index), 1, ex=_HEARTBEAT_S)
                    ingest.step(timeout_s=0.5)
        except Exception as error:  # Giving up would leave these drones unwatched.
            logger.warning("ingest actor %d starts again from its last offsets: %r", index, error)
            time.sleep(_RETRY_S)


def _log_to(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(path, maxBytes=10 * 2**20, backupCount=1, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("skysweep").addHandler(handler)
