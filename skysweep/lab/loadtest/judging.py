"""Turns what a load test observed into the figures of its report."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import median

import numpy as np

from skysweep.lab.loadtest.footage import LoadFootage
from skysweep.lab.loadtest.laps import Plot, source_of
from skysweep.lab.loadtest.report import Growth, LatencySummary, Memory, People
from skysweep.lab.loadtest.scoring import Feature, alerts_in, pair, position_of, score
from skysweep.lab.loadtest.usage import REDIS, Usage

ON_TIME_S = 1.5
ON_TIME_SHARE = 0.95
FLAT_S = 0.5
"""How much the median latency may rise from a stage's first third to its last."""
STALL_S = 5.0
"""No frame from this much of the video, or five looks at the usual rate, means that it was not watched."""

_SETTLING_SHARE = 0.1


def latency_of(latencies_s: Sequence[float]) -> LatencySummary | None:
    if not latencies_s:
        return None
    p50, p95, p99, most = np.percentile(latencies_s, [50, 95, 99, 100]).round(3).tolist()
    return LatencySummary(frames=len(latencies_s), p50_s=p50, p95_s=p95, p99_s=p99, max_s=most)


def why_not_held(
    frames: Sequence[tuple[float, float]], start: float, end: float, deferred_s: float
) -> str | None:
    """Why one drone's stream fell behind in a stage, if it did. `frames` has capture times and latencies."""
    if deferred_s:
        return f"{deferred_s:.0f} s of video was deferred"
    unseen_s = float(np.diff([start, *(at for at, _ in frames), end]).max())
    if unseen_s > STALL_S or not frames:
        return f"no frame was shown from {unseen_s:.0f} s of video"
    latencies_s = [latency_s for _, latency_s in frames]
    on_time = sum(each <= ON_TIME_S for each in latencies_s) / len(frames)
    if on_time < ON_TIME_SHARE:
        return f"{on_time:.0%} of frames were on the map within {ON_TIME_S:g} s"
    third = max(len(frames) // 3, 1)
    if (rise_s := median(latencies_s[-third:]) - median(latencies_s[:third])) > FLAT_S:
        return f"its lag rose by {rise_s:.1f} s"
    return None


def cores_used(first: Usage, last: Usage) -> dict[str, float]:
    return {
        part: round(max(cpu_s - first.cpu_s.get(part, 0), 0) / (last.at - first.at), 3)
        for part, cpu_s in last.cpu_s.items()
    }


def memory_growth(usage: Sequence[Usage]) -> Memory:
    """Compare the second tenth of the samples with the last. Memory is still settling in the first."""
    tenth = max(round(len(usage) * _SETTLING_SHARE), 1)
    ends = usage[tenth : 2 * tenth] or usage, usage[-tenth:]

    def growth(parts: Collection[str]) -> Growth:
        totals = [[sum(each.memory_mb.get(part, 0) for part in parts) for each in span] for span in ends]
        start, end = map(median, totals)
        percent = 100 * (end / start - 1) if start else 0
        return Growth(start_mb=round(start, 1), end_mb=round(end, 1), percent=round(percent, 2))

    parts = usage[-1].memory_mb.keys()
    each_part = {part: growth([part]) for part in parts}
    return Memory(total=growth(parts), without_redis=growth(parts - {REDIS}), parts=each_part)


def by_plot(plots: Iterable[Plot], incidents: Iterable[Feature]) -> list[Feature]:
    """A collection of each plot's incidents, moved back to the footage's own ground."""
    found = defaultdict(list)
    for incident in incidents:
        found[source_of(incident)].append(incident)
    return [{"features": [plot.at_home(each) for each in found[plot.name]]} for plot in plots]


def count_people(footage: LoadFootage, alone: Feature, laps: Sequence[Feature]) -> People:
    """`alone` and each of `laps` are as `by_plot` gives them."""
    truth = footage.people
    if truth is None:
        expected = [position_of(each) for each in alerts_in(alone) if each["geometry"]]
    else:
        paired = pair(alerts_in(alone), [*truth, *footage.hard])
        expected = [truth[index] for index in paired if index < len(truth)]
    scores = [score(lap, truth or [], footage.hard) for lap in laps]
    alerted = [pair(alerts_in(lap), expected) for lap in laps]
    missed = [sum(index not in each for each in alerted) for index in range(len(expected))]
    return People(
        laps=len(laps),
        incidents=sum(len(lap["features"]) for lap in laps),
        alerts=sum(len(alerts_in(lap)) for lap in laps),
        people=None if truth is None else len(truth) * len(laps),
        found=None if truth is None else sum(each.found for each in scores),
        false_alerts=None if truth is None else sum(each.false_alerts for each in scores),
        found_alone=len(expected),
        missed_under_load=sum(missed),
        missed_each=missed,
        missed_outright=sum(len(expected) - len(pair(lap["features"], expected)) for lap in laps),
    )
