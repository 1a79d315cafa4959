"""Starts a Ray node that is behind a token, light when idle, and contacts nothing but its head."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from skysweep.core.membership import Member
from skysweep.server.cluster.node import NodePlan

from .ray_internals import RayNode

TRITON = "triton"
"""The resource of nodes that may run Triton."""

_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # Ray would put live video behind all other work.
    "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",  # Triton has its node's GPUs to itself.
    # A node that is cut off is given up after about 10 s.
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": "5",
    "RAY_SERVE_PROXY_HEALTH_CHECK_PERIOD_S": "2",
    "RAY_idle_worker_killing_time_threshold_ms": "20000",  # Prestarted workers must last until used.
    # Nothing reads these reports, or needs them ten times a second.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
    "RAY_raylet_report_resources_period_milliseconds": "500",
    "RAY_memory_monitor_refresh_ms": "2000",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "60000",
    "RAY_ROTATION_MAX_BYTES": str(10 * 2**20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
}
_SERVE_WORKERS = 3
"""Ray Serve's controller, its proxy and the API's replica each take a worker process."""


def configure(member: Member, folder: Path, tls: bool) -> None:
    """Call this before importing Ray, which reads its environment once."""
    os.environ.update(_ENVIRONMENT, RAY_AUTH_TOKEN=member.token)
    if not member.on_network:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On every system, this means loopback.
    elif tls:
        files = member.write_tls(folder)
        os.environ.update(
            RAY_USE_TLS="1",
            RAY_TLS_CA_CERT=str(files.authority),
            RAY_TLS_SERVER_CERT=str(files.certificate),
            RAY_TLS_SERVER_KEY=str(files.key),
        )


def ray_parameters(plan: NodePlan, scratch: Path) -> dict[str, Any]:
    return {
        "node_ip_address": plan.host,
        "gcs_address": plan.head,
        "gcs_server_port": plan.port if plan.head is None else None,
        "num_cpus": plan.cpus,
        "resources": {TRITON: 1} if plan.triton else {},
        "object_store_memory": 100 * 2**20,
        "temp_dir": str(scratch),
        "include_dashboard": False,
        "include_log_monitor": False,
        "no_monitor": plan.autoscaling_config is None,
        "autoscaling_config": plan.autoscaling_config and str(plan.autoscaling_config),
    }


@contextmanager
def ray_node(plan: NodePlan, scratch: Path, actors_expected: int = 0) -> Iterator[RayNode]:
    """Run a node. `scratch` holds sockets, so its path must be short."""
    with ExitStack() as exits:
        exits.callback(shutil.rmtree, scratch, ignore_errors=True)
        exits.callback(_pass_on_errors, scratch)
        exits.callback(_kill_descendants)
        workers = actors_expected + _SERVE_WORKERS if actors_expected else 0
        yield RayNode(ray_parameters(plan, scratch), prestarted_workers=workers)


def _pass_on_errors(scratch: Path) -> None:
    """Copy Ray's errors to our own log, since its folder is about to be deleted."""
    for name in ("gcs_server", "raylet", "monitor"):
        for path in scratch.glob(f"session_latest/logs/{name}*.err"):
            with path.open(errors="replace") as log:
                if text := log.read(2000).strip():
                    print(f"Error in {name}: {text}", file=sys.stderr)


def _kill_descendants() -> None:
    """Killing is safe, since all state is in Redis or the packet log."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
