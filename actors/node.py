"""Runs a cluster's node until Ray or its head ends: `python -m skysweep.actors.node FOLDER SCRATCH`."""

import signal
import sys
import time
from pathlib import Path

from skysweep.core.membership import Member, read_token
from skysweep.server.cluster.node import PLAN, READY, RETIRED, NodePlan

from .node_launcher import configure, ray_node


def main(folder: Path, scratch: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    plan = NodePlan.model_validate_json((folder / PLAN).read_bytes())
    configure(Member(plan.host, read_token(plan.ray)), folder / "tls", plan.ray.tls)
    with ray_node(plan, scratch / "n") as node:
        (folder / "logs").unlink(missing_ok=True)
        (folder / "logs").symlink_to(node.logs_dir)
        (folder / READY).touch()
        while not (dead := node.dead_processes()):
            if plan.head is not None and node.head_is_gone():
                sys.exit("the head has gone")
            time.sleep(0.5)
        name, status = dead[0]
        if status in (0, -signal.SIGTERM):
            (folder / RETIRED).touch()
        sys.exit(f"{name} ended with status {status}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
