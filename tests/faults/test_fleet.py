"""Every fault, on a Ray head and two nodes with Kafka and Triton: in network namespaces, given root."""

import ctypes
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.network import can_make_namespaces, network
from tests.faults import faults
from tests.faults.check import check, without_fault
from tests.faults.rig import Rig

pytestmark = pytest.mark.faults

FAULTS = [
    faults.ingest_actor,
    faults.serve_replica,
    faults.ray_node,
    faults.ray_head,
    faults.triton,
    faults.kafka,
    faults.redis,
    faults.everything,
    faults.partition,
    faults.frozen_actor,
    faults.duplicated_packets,
    faults.late_packets,
    faults.truncated_packets,
    faults.undecodable_packets,
    faults.flooding_drone,
    faults.poisoned_packet,
    faults.full_disk,
]


def enter(namespace):
    """Move this thread, and so all that it starts, to a network namespace."""
    assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder, hosts = tmp_path_factory.mktemp("fleet"), None
    with ExitStack() as exits:
        if can_make_namespaces():
            addresses = {"head": "10.77.0.1", "one": "10.77.0.2", "two": "10.77.0.3"}
            hosts = exits.enter_context(network(folder / "machines", **addresses))
            exits.callback(enter, exits.enter_context(Path("/proc/thread-self/ns/net").open("rb")))
            enter(exits.enter_context(Path(f"/proc/{hosts[0].init.pid}/ns/net").open("rb")))
        yield exits.enter_context(Rig("fleet", folder, hosts))


@pytest.fixture(scope="module")
def expected(rig, flights):
    return without_fault(rig, flights)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_same_people_are_found(rig, flights, expected, fault, record_property):
    check(rig, flights, expected, fault, record_property)
