import json
import logging
import time
from collections import Counter

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from skysweep.cli.status import describe
from skysweep.core.logs import log_to
from skysweep.core.settings import load_settings
from skysweep.pipeline.live.leases import Leases
from skysweep.search.store.backlog import Segment, queue_segment
from skysweep.search.store.stats import Stats, percentile_s
from skysweep.server.api.app import create_app
from skysweep.server.monitoring.status import read_status
from tests.support import TOKEN

ODD = 'al:pha "1"\\'


@pytest.fixture
def settings(redis_settings):
    """With a disk alarm that does not depend on this machine's disk."""
    return changed(redis_settings, ingest={"disk_alarm_gb": -1e3, "disk_alarm_hours": 1})


@pytest.fixture
def client(store, settings):
    return TestClient(create_app(settings), headers={"Authorization": f"Bearer {TOKEN}"})


def changed(settings, **sections):
    return settings.model_copy(
        update={name: getattr(settings, name).model_copy(update=keys) for name, keys in sections.items()}
    )


def defer(store, age_s=0):
    places = {"session": 0, "first": 0, "last": 9, "first_offset": 0, "last_offset": 9}
    times = {"arrived_at": time.time() - age_s, "started_at": 1.8e9, "start_s": 2, "end_s": 14.5}
    with store.redis.pipeline() as pipe:
        track = [[179.9999, -16.8], [-179.9999, -16.8]]
        queue_segment(pipe, Segment(drone=ODD, recording="one", track=track, **places, **times))
        pipe.execute()


def count(store, **totals):
    store.update_drone(ODD, lambda drone: (drone.hear(), setattr(drone, "frames_analysed", 100)))
    stats = Stats()
    for name, amount in totals.items():
        stats.add(ODD, name, amount)
    for number in range(100):
        stats.add_latency("arrival", 0.4 if number < 90 else 4)
    with store.redis.pipeline() as pipe:
        stats.queue(pipe)
        pipe.execute()


def alarms(store, settings):
    return {each.name: each.message for each in read_status(store, settings).alarms}


def test_status_and_metrics_give_each_drones_figures_to_a_token_only(store, client):
    Leases(store, 3).renew()
    defer(store)
    count(store, decode=1.5, analyse=4.2, merge=0.2, frames_deferred=7)
    status = client.get("/api/v1/status").json()
    (drone,) = status["drones"]
    assert (drone["id"], drone["deferred_s"], drone["frames_deferred"], drone["analyse_s"]) == (
        ODD,
        12.5,
        7,
        4.2,
    )
    assert (status["alarms"], status["unowned_partitions"]) == ([], 0)
    assert [ODD, "live 0.0 100 7 12 15 42 2 0"] in [
        [line[: len(ODD)], " ".join(line[len(ODD) :].split())] for line in describe(status)
    ]
    samples = {
        (each.name, *sorted(each.labels.values())): each.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for each in family.samples
    }
    assert samples["skysweep_drone_deferred_seconds", ODD] == 12.5
    assert samples["skysweep_stage_seconds_total", ODD, "decode"] == 1.5
    assert [samples["skysweep_latency_seconds_bucket", at, "arrival"] for at in ("0.5", "3.0", "+Inf")] == [
        90,
        90,
        100,
    ]
    assert samples["skysweep_actor_busy_ratio", "3"] == 0
    for route in "/metrics", "/api/v1/status", "/api/v1/deferred":
        assert client.get(route, headers={"Authorization": ""}).status_code == 401


def test_a_deferred_stretch_is_a_line_that_does_not_circle_the_earth(store, client):
    defer(store)
    (feature,) = client.get("/api/v1/deferred").json()["features"]
    assert feature["geometry"]["coordinates"] == [[179.9999, -16.8], [180.0001, -16.8]]
    assert (feature["properties"]["state"], feature["properties"]["duration_s"]) == ("waiting", 12.5)


def test_percentiles_are_rounded_up_by_at_most_a_twentieth(store):
    count(store)
    counts = store.stats.latency_counts("arrival")
    assert 0.4 <= percentile_s(counts, 0.9) <= 0.42
    assert 4 <= percentile_s(counts, 0.91) == percentile_s(counts, 1) <= 4.2
    assert percentile_s(Counter(), 0.5) is None


def test_alarms_come_before_the_harm(store, settings):
    assert list(alarms(store, settings)) == ["unowned"]
    (leases := Leases(store, 0)).renew()
    kafka = changed(settings, log={"backend": "kafka", "retention_hours": 10})
    defer(store, age_s=4 * 3600)
    assert alarms(store, kafka) == {}
    defer(store, age_s=6 * 3600)
    assert alarms(store, kafka) == {"expiry": "video that is not analysed leaves the log in 4.0 h"}
    assert alarms(store, settings) == {}
    leases.actor.bytes_s = read_status(store, settings).disk_free_bytes / 1800
    leases.actor.drones, leases.actor.deferring, leases.actor.problem = 10**6, 2, "Triton does not answer"
    leases.beat()
    count(store, lost=12)
    raised = alarms(store, settings)
    assert raised.keys() == {"disk", "overload", "actor_problem", "lost"}
    assert "min of this flying" in raised["disk"]


def test_logs_are_json_and_hold_no_secret(tmp_path, monkeypatch):
    logger = logging.getLogger("skysweep")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "level", logger.level)
    log_to(
        tmp_path / "a.log", load_settings(token=TOKEN, log={"kafka_user": "u", "kafka_password": "hush-1"})
    )
    try:
        raise ValueError(f"{TOKEN} hush-1")
    except ValueError:
        logger.exception(
            "rtsp://pilot:hush-2@camera/a?token=hush-3\nfailed", extra={"drone": ODD, "errors": 2}
        )
    logger.handlers[0].close()
    (line,) = (tmp_path / "a.log").read_text().splitlines()
    fields = json.loads(line)
    assert (fields["level"], fields["drone"], fields["errors"]) == ("error", ODD, 2)
    assert "ValueError: *** ***" in fields["traceback"]
    assert "hush" not in line
