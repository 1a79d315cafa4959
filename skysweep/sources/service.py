"""The process that runs the registered drones, apart from `up` so that no stream can bring that down."""

import json
import logging
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path

from skysweep.core.settings import Settings
from skysweep.search.alarms import alarm_on_errors
from skysweep.sources.supervisor import Supervisor

_STEP_S = 0.25


def _run(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("skysweep").setLevel(logging.INFO)
    alarm_on_errors(settings)
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stopping.set).start())
    with closing(Supervisor(settings)) as supervisor:
        while not stopping.is_set():
            supervisor.step()
            stopping.wait(_STEP_S)


if __name__ == "__main__":
    _run(Settings(**json.loads(Path(sys.argv[1]).read_bytes())))
