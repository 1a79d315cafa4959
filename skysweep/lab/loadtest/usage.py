"""The memory and processor time of this process and all that it started, by part."""

import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import psutil

REDIS = "Redis"

_PARTS = {
    "redis-server": REDIS,
    "java": "Kafka",
    "triton": "Triton",
    "ray::Ingest": "ingest",
    "ray::Serve": "API",
    "ray::Proxy": "API",
}


class Usage(NamedTuple):
    at: float
    memory_mb: dict[str, float]
    """Proportional set size: a page that processes share is counted once."""
    cpu_s: dict[str, float]


def measure_usage() -> Usage:
    memory_mb: dict[str, float] = defaultdict(float)
    cpu_s: dict[str, float] = defaultdict(float)
    ours = psutil.Process()
    for process in [ours, *ours.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            name = process.name()
            part = next((part for start, part in _PARTS.items() if name.startswith(start)), "Ray and others")
            part = "up and the load test" if process == ours else part
            memory_mb[part] += process.memory_full_info().pss / 1e6
            cpu_s[part] += sum(process.cpu_times()[:2])
    return Usage(time.time(), dict(memory_mb), dict(cpu_s))
