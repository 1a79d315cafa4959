"""All that reaches into Ray's private modules. tests/cluster/test_ray_internals.py fails when they change.

Ray reads its environment once, on import, so this module imports it only inside functions.
"""

import errno
import importlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skysweep.core.process import LOOPBACK

ON_THE_HEAD = {"node:__internal_head__": 0.001}
"""The resources that place an actor on the head. Ray has no public name for that node."""

AGENT_PORTS = ["METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN", "RUNTIME_ENV_AGENT"]
_NO_AGENT = 'sh -c "exec cat" agent'  # The raylet demands a process that lasts until its pipe closes.


class RayNode:
    """The processes of one node. `ray start` cannot leave out the dashboard's processes, or watch its own."""

    def __init__(self, parameters: dict[str, Any], prestarted_workers: int) -> None:
        """Start the node. `parameters` are those of Ray's `RayParams`."""
        node, services = _private("_private.node"), _private("_private.services")
        host, start_process = parameters["node_ip_address"], services.start_ray_process

        def start_without_agents(command: list[str], *arguments: Any, **options: Any) -> Any:
            if command[0] == services.RAYLET_EXECUTABLE:
                at_once = max(prestarted_workers, parameters["num_cpus"], 1)
                command = [
                    *_without_agents(command),
                    f"--num_prestart_python_workers={prestarted_workers}",
                    f"--maximum_startup_concurrency={at_once}",
                ]
            return start_process(command, *arguments, **options)

        checked = _private("_private.parameter").RayParams(**parameters)
        with (
            # The dashboard's process runs even with the dashboard and usage statistics off, and then asks
            # cloud metadata servers where it is. So does the probe for TPUs.
            _replaced(node.Node, "start_api_server", lambda *_, **__: None),
            _replaced(_private("_private.accelerators"), "get_all_accelerator_resource_names", set),
            # Ray would find its address from the route to the internet, which may not exist.
            _replaced(services, "get_node_ip_address", lambda *_, **__: host),
            _replaced(services, "start_ray_process", start_without_agents),
        ):
            self._node = node.Node(checked, head=parameters["gcs_address"] is None, shutdown_at_exit=False)
        self.address: str = self._node.address
        self.logs_dir: str = self._node.get_logs_dir_path()

    def dead_processes(self) -> list[tuple[str, int]]:
        """The name and exit status of each of the node's processes that has ended."""
        return [(name, process.returncode) for name, process in self._node.dead_processes()]

    def head_is_gone(self) -> bool:
        return _head_is_gone(self._node.get_gcs_client(), self._node.session_name)


def driver_head_is_gone() -> bool:
    """Whether the head that this process joined with `ray.init` has ended or been replaced."""
    worker = _private("_private.worker").global_worker
    return _head_is_gone(worker.gcs_client, worker.node.session_name)


def keep_replica_on_loopback() -> None:
    """Serve opens each replica's internal gRPC port on every interface, and has no setting for that."""
    replica = _private("serve._private.replica")
    add_port = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, address: add_port(server, f"{LOOPBACK}:0")


def _head_is_gone(client: Any, session: str) -> bool:
    """Ray itself would wait a minute to notice. A head that is only slow to answer is left to Ray."""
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


def preferring(node_id: str) -> Any:
    """A strategy that places an actor on this node, or elsewhere if it is full. Ray would otherwise wait."""
    strategies = _private("util.scheduling_strategies")
    return strategies.NodeAffinitySchedulingStrategy(node_id, soft=True, _spill_on_unavailable=True)


def _without_agents(raylet_command: list[str]) -> list[str]:
    """The agents serve only the dashboard and runtime environments, and would open four more ports."""
    raylet, given = _private("_raylet"), dict(word.split("=", 1) for word in raylet_command if "=" in word)
    for name in AGENT_PORTS:  # The raylet does not start until each agent has written down its port.
        port_name = getattr(raylet, f"{name}_PORT_NAME")
        raylet.persist_port(given["--session_dir"], given["--node_id"], port_name, -1)
    stand_ins = [f"--{agent}_agent_command={_NO_AGENT}" for agent in ("dashboard", "runtime_env")]
    return raylet_command + stand_ins


def _private(module: str) -> Any:
    return importlib.import_module(f"ray.{module}")


@contextmanager
def _replaced(owner: object, name: str, stand_in: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)
