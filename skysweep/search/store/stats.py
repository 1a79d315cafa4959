"""Counts that the actors gather in memory and add to Redis once a second."""

import math
from collections import Counter, defaultdict
from typing import Literal

from skysweep.search.store import keys
from skysweep.search.store.section import Batch, StoreSection

LatencyKind = Literal["capture", "arrival"]
"""To the map from the drone's own time of capture, or from the video's arrival in the log."""

STAGES = ("decode", "analyse", "merge")

_FIRST_BUCKET_S, _LAST_BUCKET_S, _BUCKET_RATIO = 0.01, 3600.0, 1.05


class Stats:
    def __init__(self) -> None:
        self._added: dict[tuple[str, str], float] = defaultdict(float)

    def add(self, drone: str, name: str, amount: float = 1) -> None:
        self._added[keys.STATS, f"{name}:{drone}"] += amount

    def add_latency(self, kind: LatencyKind, latency_s: float) -> None:
        ratio = min(max(latency_s, _FIRST_BUCKET_S), _LAST_BUCKET_S) / _FIRST_BUCKET_S
        self._added[keys.latency(kind), str(math.ceil(math.log(ratio, _BUCKET_RATIO)))] += 1

    def __len__(self) -> int:
        return len(self._added)

    def queue(self, batch: Batch) -> None:
        for (key, field), amount in self._added.items():
            batch.hincrbyfloat(key, field, amount)


class StatsStore(StoreSection):
    def drone_totals(self) -> dict[str, dict[str, float]]:
        """By drone and name; 0 for what was never counted."""
        totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for field, amount in self._call("HGETALL", keys.STATS).items():
            name, _, drone = field.decode().partition(":")
            totals[drone][name] = float(amount)
        return totals

    def latency_counts(self, kind: LatencyKind) -> Counter[float]:
        """The operation's live looks, by their latency in seconds rounded up."""
        counts = self._call("HGETALL", keys.latency(kind)).items()
        return Counter({_FIRST_BUCKET_S * _BUCKET_RATIO ** int(at): int(count) for at, count in counts})


def percentile_s(counts: Counter[float], share: float) -> float | None:
    """The latency that `share` of the looks were within."""
    left = share * counts.total()
    for latency_s in sorted(counts):
        if (left := left - counts[latency_s]) <= 0:
            return round(latency_s, 3)
    return None
