"""The report as one HTML page, with its plots drawn as SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from skysweep.lab.loadtest.judging import ON_TIME_S
from skysweep.lab.loadtest.report import LatencySummary, Report

Line = Sequence[tuple[float, float]]

_TIME = "seconds from the start"


class Graph(NamedTuple):
    title: str
    x_label: str
    lines: Mapping[str, Line]
    x_ticks: list[float]
    y_ticks: list[float]
    limit: float | None


def report_page(report: Report) -> str:
    loader = PackageLoader("skysweep.lab.loadtest", "")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return pages.get_template("report.html").render(report=report, charts=_charts(report), time_label=_TIME)


def _charts(report: Report) -> list[Graph]:
    moments = report.timeline

    def latencies(points: Sequence[tuple[float, LatencySummary | None]]) -> dict[str, Line]:
        known = [(x, latency) for x, latency in points if latency]
        return {
            "95th percentile": [(x, latency.p95_s) for x, latency in known],
            "median": [(x, latency.p50_s) for x, latency in known],
        }

    # After the landing, what reaches the map is the backlog, whose age would dwarf the rest.
    live = latencies([(each.time_s, each.latency) for each in moments if each.drones])
    parts = sorted({part for each in moments for part in each.memory_mb})
    memory = {part: [(each.time_s, each.memory_mb.get(part, 0)) for each in moments] for part in parts}
    charts = [
        _chart("Camera to map, s", live, ON_TIME_S),
        _chart("Drones in the air", {"drones": [(each.time_s, each.drones) for each in moments]}),
        _chart("Video deferred, s", {"deferred": [(each.time_s, each.deferred_s) for each in moments]}),
    ]
    if memory:
        charts.append(_chart("Memory, MB", memory))
    if len(report.stages) > 1:
        by_drones = latencies([(each.drones, each.latency) for each in report.stages])
        charts.append(_chart("Camera to map by load, s", by_drones, ON_TIME_S, "drones"))
    return charts


def _chart(title: str, lines: Mapping[str, Line], limit: float | None = None, x_label: str = _TIME) -> Graph:
    points = [(0.0, limit or 0.0), *(point for line in lines.values() for point in line)]
    x_ticks, y_ticks = (_ticks(max(values)) for values in zip(*points, strict=True))
    return Graph(title, x_label, lines, x_ticks, y_ticks, limit)


def _ticks(most: float) -> list[float]:
    """Round numbers from 0 to at least `most`."""
    most = max(most, 1)
    decade = 10.0 ** math.floor(math.log10(most / 5))
    step = next(each * decade for each in (1, 2, 5, 10) if 5 * each * decade >= most)
    return [index * step for index in range(math.ceil(most / step) + 1)]
