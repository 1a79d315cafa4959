"""Ray still has each private name that actors/ray_internals.py uses, with the same signature and role."""

import inspect

import pytest
from ray import _raylet
from ray._private import accelerators, node, parameter, resource_and_label_spec, services, worker
from ray.serve._private import replica
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from skysweep.actors.node_launcher import ray_parameters
from skysweep.actors.ray_internals import AGENT_PORTS, ON_THE_HEAD

from skysweep.server.cluster.node import NodePlan


@pytest.mark.parametrize(
    ("function", "arguments", "keywords"),
    [
        (node.Node, ["parameters"], ["head", "shutdown_at_exit"]),
        (node.Node.dead_processes, ["self"], []),
        (node.Node.get_gcs_client, ["self"], []),
        (node.Node.get_logs_dir_path, ["self"], []),
        (accelerators.get_all_accelerator_resource_names, [], []),
        (replica.add_port_to_grpc_server, ["server", "address"], []),
        (NodeAffinitySchedulingStrategy, ["node"], ["soft", "_spill_on_unavailable"]),
    ],
)
def test_each_function_takes_what_it_is_given(function, arguments, keywords):
    inspect.signature(function).bind(*arguments, **dict.fromkeys(keywords))


def test_a_node_takes_our_parameters(tmp_path):
    inspect.signature(parameter.RayParams).bind(
        **ray_parameters(NodePlan(host="127.0.0.1", cpus=1), tmp_path)
    )


@pytest.mark.parametrize(
    ("caller", "words"),
    [
        (node.Node.start_head_processes, "self.start_api_server("),
        (services.start_raylet, "start_ray_process("),
        (services.start_raylet, "RAYLET_EXECUTABLE"),
        (services.start_raylet, "--session_dir="),
        (services.start_raylet, "--node_id="),
        (services.start_raylet, "--dashboard_agent_command="),
        (services.start_raylet, "--runtime_env_agent_command="),
        (services.start_raylet, "--num_prestart_python_workers="),
        (services.start_raylet, "--maximum_startup_concurrency="),
        (resource_and_label_spec, "accelerators.get_all_accelerator_resource_names("),
        (replica, "add_port_to_grpc_server("),
        (worker.connect, "worker.gcs_client ="),
        (worker.connect, "worker.node ="),
        (node.Node, 'b"session_name"'),
    ],
)
def test_ray_still_goes_through_what_is_replaced_or_read(caller, words):
    """A stand-in for something that Ray no longer calls would fail in silence."""
    assert words in inspect.getsource(caller)


def test_the_other_names_exist(tmp_path):
    assert next(iter(inspect.signature(services.start_ray_process).parameters)) == "command"
    assert callable(services.get_node_ip_address)
    assert isinstance(worker.global_worker, worker.Worker)
    assert all(hasattr(node.Node, name) for name in ("address", "session_name"))
    assert all(hasattr(_raylet.InnerGcsClient, name) for name in ("address", "internal_kv_get"))
    assert list(ON_THE_HEAD) == [resource_and_label_spec.HEAD_NODE_RESOURCE_NAME]
    for name in AGENT_PORTS:
        _raylet.persist_port(str(tmp_path), "ab" * 28, getattr(_raylet, f"{name}_PORT_NAME"), -1)
    assert len(list(tmp_path.iterdir())) == len(AGENT_PORTS)
