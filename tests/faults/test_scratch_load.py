"""The load test on servers of its own."""

import json

import pytest

from tests.support import run


@pytest.mark.faults
def test_a_ramp_over_bad_links_stops_at_once_and_leaves_nothing(videos, tmp_path):
    links = "--loss", 0.05, "--delay", 2, "--skew", 30
    plan = "--drones", 2, "--ramp", 2, "--duration", 5
    result = run("loadtest", videos.videos[0], *links, *plan, "--data-dir", "data", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    report = json.loads((tmp_path / "loadtest/report.json").read_text())
    (stage,) = report["stages"]
    assert (stage["drones"], stage["held"]) == (2, 0), "no stream is held over a link that takes 2 s"
    assert stage["latency"]["p50_s"] > 1
    assert report["messages"]["lost"] > 0
    assert report["people"]["found_alone"] == 5
    assert {"ingest", "Redis", "API"} <= report["memory"]["parts"].keys()
    assert list((tmp_path / "data").iterdir()) == []
