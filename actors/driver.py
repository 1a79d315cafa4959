"""Ray's driver, which runs until the head ends: `python -m skysweep.actors.driver ORDERS SCRATCH`.

Ray ends a driver whose head dies, so this is a process apart from `up`, which starts it again.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from skysweep.core.membership import Member, membership
from skysweep.core.process import LOOPBACK
from skysweep.core.settings import Settings, available_cores
from skysweep.search.alarms import alarm_on_errors
from skysweep.server.cluster.node import NodePlan, wait_for_head

from .node_launcher import configure, ray_node
from .ray_internals import RayNode, driver_head_is_gone

SETTINGS, SERVICES_READY, READY = "settings.json", "services-ready", "ready"
"""The files through which `up` gives the driver its settings, and each tells the other that it is ready."""


def main(folder: Path, scratch: Path) -> None:
    signal.signal(signal.SIGTERM, _end)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("skysweep").setLevel(logging.INFO)
    settings = Settings.model_validate(json.loads((folder / SETTINGS).read_bytes()))
    alarm_on_errors(settings)
    configure(membership(settings.ray) or Member.alone(), folder, settings.ray.tls)
    import ray

    with ExitStack() as exits:
        own = None
        if (address := settings.ray.address) is None:
            fewest = settings.ray.ingest_actors
            plan = NodePlan(host=LOOPBACK, cpus=max(available_cores(), fewest))
            own = exits.enter_context(ray_node(plan, scratch / "n", actors_expected=fewest))
            address = own.address
        wait_for_head(address)
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        signal.signal(signal.SIGTERM, _end)  # `ray.init` has installed a handler of its own.
        leaving = threading.Event()
        exits.callback(leaving.set)
        threading.Thread(target=_end_with_ray, args=[own, leaving], daemon=True).start()
        _run(settings, folder, exits)


def _run(settings: Settings, folder: Path, exits: ExitStack) -> None:
    from .autoscaler import Autoscaler
    from .serving import serving, start_proxy

    autoscaler = Autoscaler(settings)
    if (folder / SERVICES_READY).exists():
        autoscaler.adjust()  # The actors load their models while Serve starts.
    start_proxy(settings)
    while not (folder / SERVICES_READY).exists():
        time.sleep(0.05)
    autoscaler.adjust()
    exits.enter_context(serving(settings))
    while not autoscaler.is_at_work():
        time.sleep(0.1)
        autoscaler.adjust()
    (folder / READY).touch()
    while True:
        time.sleep(1)
        autoscaler.adjust()


def _end(*_: object) -> None:
    sys.exit()


def _end_with_ray(own: RayNode | None, leaving: threading.Event) -> None:
    """End the process from this thread, since the main one may be in a call that Ray will never answer."""
    while not (own.dead_processes() if own else driver_head_is_gone()):
        time.sleep(0.5)
    if not leaving.is_set():
        print("Error: Ray's head has ended", file=sys.stderr, flush=True)
        os._exit(1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
