"""Starts a Ray node that is behind a token, light when idle, and contacts nothing but its head."""

import errno
import importlib
import os
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from skysweep.core.membership import Member
from skysweep.server.cluster.node import NodePlan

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
    "RAY_idle_worker_killing_time_threshold_ms": "20000",  # Or those started ahead end before their use.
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
_AGENT_PORTS = ["METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN", "RUNTIME_ENV_AGENT"]
_NO_AGENT = 'sh -c "exec cat" agent'  # The raylet demands a process that lasts until its pipe closes.
_SERVE_WORKERS = 3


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


@contextmanager
def ray_node(plan: NodePlan, scratch: Path, actors_expected: int = 0) -> Iterator[Any]:
    """Ray's `Node`, running. `scratch` holds sockets, so its path must be short."""
    names = "_raylet", "_private.node", "_private.parameter", "_private.services"
    _raylet, node, parameter, services = (importlib.import_module(f"ray.{name}") for name in names)
    start_process = services.start_ray_process
    is_head = plan.head is None
    ahead = actors_expected + _SERVE_WORKERS if actors_expected else 0

    def without_agents(command: list[str], *arguments: Any, **options: Any) -> Any:
        """The agents serve the dashboard and runtime environments, on four more ports."""
        if command[0] == services.RAYLET_EXECUTABLE:
            given = dict(word.split("=", 1) for word in command if "=" in word)
            for name in _AGENT_PORTS:  # The raylet waits for these.
                port_name = getattr(_raylet, f"{name}_PORT_NAME")
                _raylet.persist_port(given["--session_dir"], given["--node_id"], port_name, -1)
            command = [
                *command,
                f"--dashboard_agent_command={_NO_AGENT}",
                f"--runtime_env_agent_command={_NO_AGENT}",
                f"--num_prestart_python_workers={ahead}",
                f"--maximum_startup_concurrency={max(ahead, plan.cpus, 1)}",
            ]
        return start_process(command, *arguments, **options)

    parameters = parameter.RayParams(
        node_ip_address=plan.host,
        gcs_address=plan.head,
        gcs_server_port=plan.port if is_head else None,
        num_cpus=plan.cpus,
        resources={TRITON: 1} if plan.triton else {},
        object_store_memory=100 * 2**20,
        temp_dir=str(scratch),
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=plan.autoscaling_config is None,
        autoscaling_config=plan.autoscaling_config and str(plan.autoscaling_config),
    )
    with ExitStack() as exits:
        exits.callback(shutil.rmtree, scratch, ignore_errors=True)
        exits.callback(_pass_on_errors, scratch)
        exits.callback(_kill_descendants)
        with (
            # The dashboard's process runs even with the dashboard and usage statistics off, and then asks
            # cloud metadata servers where it is. So does the probe for TPUs.
            patch.object(node.Node, "start_api_server"),
            patch("ray._private.accelerators.get_all_accelerator_resource_names", set),
            patch.object(services, "get_node_ip_address", return_value=plan.host),  # Not by the internet.
            patch.object(services, "start_ray_process", without_agents),
        ):
            started = node.Node(parameters, head=is_head, shutdown_at_exit=False)
        yield started


def head_is_gone(client: Any, session: str) -> bool:
    """Whether the head has ended or been replaced. Ray would wait a minute; a slow link is left to it."""
    from ray.exceptions import RayError

    try:
        return bool(client.internal_kv_get(b"session_name", b"session", timeout=2) != session.encode())
    except RayError as error:
        if "WrongClusterID" in str(error) or "Unauthenticated" in str(error):
            return True
    host, _, port = client.address.rpartition(":")
    with socket.socket() as probe:
        probe.settimeout(2)
        return probe.connect_ex((host, int(port))) == errno.ECONNREFUSED


def _pass_on_errors(scratch: Path) -> None:
    """Ray's own logs go with its folder."""
    for name in ("gcs_server", "raylet", "monitor"):
        for path in scratch.glob(f"session_latest/logs/{name}*.err"):
            with path.open(errors="replace") as log:
                if text := log.read(2000).strip():
                    print(f"Error in {name}: {text}", file=sys.stderr)


def _kill_descendants() -> None:
    """Nothing on a node holds anything that is not also in Redis or the log."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
