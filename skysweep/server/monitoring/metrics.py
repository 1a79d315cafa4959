"""The status, for Prometheus. Everything comes from Redis, so any replica gives the same answer."""

import math
from collections.abc import Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from skysweep.core.settings import Settings
from skysweep.search.store.stats import STAGES, LatencyKind
from skysweep.search.store.store import Store
from skysweep.server.monitoring.status import Status, read_status

_BUCKETS_S = (0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 30, 60, math.inf)
_BY_DRONE = [
    (GaugeMetricFamily, "drone_lag_seconds", "lag_s", "From the log to the map, for the last live look"),
    (GaugeMetricFamily, "drone_silent_seconds", "silent_s", "Since its last video"),
    (GaugeMetricFamily, "drone_deferred_seconds", "deferred_s", "Video that waits in the backlog"),
    (CounterMetricFamily, "frames_analysed", "frames_analysed", "Looks, live or from the backlog"),
    (CounterMetricFamily, "frames_deferred", "frames_deferred", "Looks from the backlog"),
    (CounterMetricFamily, "errors", "errors", "Messages and frames that could not be used"),
    (CounterMetricFamily, "lost_seconds", "lost_s", "Deferred video that left the log unanalysed"),
]


class Metrics(Collector):
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    def collect(self) -> Iterator[Metric]:
        status = read_status(self._store, self._settings)
        yield from _of_drones(status)
        gauges = {
            "actors": (sum(each.working for each in status.actors), "Ingest actors at work"),
            "unowned_partitions": (status.unowned_partitions, "Partitions of the log that no actor reads"),
            "unread_seconds": (status.unread_s, "The age of the oldest unread message"),
            "disk_free_bytes": (status.disk_free_bytes, "On the data folder's disk"),
            "deferred_expires_in_seconds": (status.expires_in_s, "Until unanalysed video leaves Kafka"),
            "incidents": (self._store.incident_count(), "Of any confidence"),
        }
        for name, (value, text) in gauges.items():
            yield GaugeMetricFamily(f"skysweep_{name}", text, value)
        busy = GaugeMetricFamily("skysweep_actor_busy_ratio", "Time spent on video", labels=["actor"])
        for index, actor in {each.index: each for each in status.actors}.items():
            busy.add_metric([str(index)], actor.busy)
        alarms = GaugeMetricFamily("skysweep_alarm", "1 while it is raised", labels=["name"])
        for name in sorted({each.name for each in status.alarms}):
            alarms.add_metric([name], 1)
        latency = HistogramMetricFamily("skysweep_latency_seconds", "Of live looks", labels=["kind"])
        for kind in get_args(LatencyKind):
            counts = self._store.stats.latency_counts(kind).items()
            buckets = [
                (str(float(most_s)).replace("inf", "+Inf"), sum(n for at_s, n in counts if at_s <= most_s))
                for most_s in _BUCKETS_S
            ]
            latency.add_metric([kind], buckets, sum(at_s * count for at_s, count in counts))
        yield from (busy, alarms, latency)


def _of_drones(status: Status) -> Iterator[Metric]:
    for kind, name, field, text in _BY_DRONE:
        family = kind(f"skysweep_{name}", text, labels=["drone"])
        for drone in status.drones:
            family.add_metric([drone.id], getattr(drone, field))
        yield family
    stages = CounterMetricFamily("skysweep_stage_seconds", "Time spent", labels=["drone", "stage"])
    for drone in status.drones:
        for stage in STAGES:
            stages.add_metric([drone.id, stage], getattr(drone, f"{stage}_s"))
    yield stages
