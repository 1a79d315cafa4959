"""The faults that one machine can have. Those with no mark run with the ordinary tests."""

import json
import shutil

import pytest

from tests.faults import faults
from tests.faults.check import check, without_fault
from tests.faults.rig import Rig
from tests.support import run

QUICK = [faults.ingest_actor, faults.redis, faults.truncated_packets]
SLOW = [
    faults.serve_replica,
    faults.ray_node,
    faults.ray_head,
    faults.everything,
    faults.frozen_actor,
    faults.duplicated_packets,
    faults.late_packets,
    faults.undecodable_packets,
    faults.flooding_drone,
    faults.poisoned_packet,
    faults.full_disk,
]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig("embedded", tmp_path_factory.mktemp("embedded")) as running:
        yield running


@pytest.fixture(scope="module")
def expected(rig, flights):
    return without_fault(rig, flights)


@pytest.mark.parametrize("fault", [*QUICK, *(pytest.param(each, marks=pytest.mark.faults) for each in SLOW)])
def test_the_same_people_are_found(rig, flights, expected, fault, record_property):
    check(rig, flights, expected, fault, record_property)


def test_a_load_test_flies_into_a_deployed_operation_but_never_a_real_search(rig, videos, tmp_path):
    """Last, since it leaves a real incident."""
    truth = [{"geometry": {"type": "Point", "coordinates": each.to_coordinates()}} for each in videos.people]
    (tmp_path / "truth.geojson").write_text(json.dumps({"features": truth}))
    video = shutil.copy(videos.videos[0], tmp_path / "<b>east.mp4")
    shutil.copy(videos.videos[0].with_suffix(".SRT"), tmp_path / "<b>east.SRT")
    command = ["loadtest", video, "--truth", "truth.geojson", "--deployed", "--data-dir", rig.up.data_dir]
    result = run(*command, "--drones", 1, "--duration", 2, "--skew", 600, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "loadtest/report.json").read_text())
    people = report["people"]
    assert people["found"] == people["people"] == people["alerts"] == 5 * people["laps"] > 0
    assert (people["found_alone"], people["missed_under_load"]) == (5, 0)
    assert report["searched_ha"] > 0
    latencies = [each["latency"] for each in report["timeline"] if each["latency"]]
    assert latencies and all(0 < each["p50_s"] < 100 for each in latencies), "the skew is taken out"
    assert "&lt;b&gt;east.mp4" in (tmp_path / "loadtest/report.html").read_text()

    rig.http.post("/api/v1/incidents", json={"latitude": 46.5, "longitude": 8.5}).raise_for_status()
    drones = len(rig.up.get("drones"))
    refused = run(*command, cwd=tmp_path)
    assert refused.returncode == 1
    assert "holds real incidents" in refused.stderr.splitlines()[-1]
    assert len(rig.up.get("drones")) == drones
