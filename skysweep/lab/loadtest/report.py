"""What a load test found. docs/reference/commands.md describes each field."""

from pydantic import BaseModel


class LatencySummary(BaseModel):
    """From a frame's capture until its event reached a listener."""

    frames: int
    p50_s: float
    p95_s: float
    p99_s: float
    max_s: float


class Stage(BaseModel):
    """A time for which the number of drones was steady. Times are from the start of the test."""

    drones: int
    start_s: float
    end_s: float
    held: int
    not_held: dict[str, str]
    """Each drone whose stream was not held, and why."""
    latency: LatencySummary | None
    cores: dict[str, float]
    """Processor time a second, by part."""


class TimelinePoint(BaseModel):
    time_s: float
    drones: int
    latency: LatencySummary | None
    """This covers the frames that reached the map since the previous point."""
    deferred_s: float
    memory_mb: dict[str, float]


class Growth(BaseModel):
    start_mb: float
    end_mb: float
    percent: float


class Memory(BaseModel):
    """How the memory of all processes grew through the last stage."""

    total: Growth
    without_redis: Growth
    parts: dict[str, Growth]


class People(BaseModel):
    """Totals over every lap. `people`, `found` and `false_alerts` need the truth."""

    laps: int
    incidents: int
    alerts: int
    people: int | None
    found: int | None
    false_alerts: int | None
    found_alone: int
    """In one lap with no load and a perfect link: people if there is a truth, and otherwise alerts."""
    missed_under_load: int
    """How often a lap had no alert for one of those."""
    missed_each: list[int]
    """The same for each of them, which tells one faint person from a general loss."""
    missed_outright: int
    """How often there was not even a weak incident."""


class Report(BaseModel):
    format_version: int = 1
    started_at: str
    target: str
    machine: str
    footage: str
    link: dict[str, float]
    streams_held: int
    """The most streams that any stage held."""
    stages: list[Stage]
    cleared_after_s: float | None
    """From the last landing until nothing waited; None if something still did."""
    frames_analysed: int
    gap_s: float
    searched_ha: float
    messages: dict[str, int]
    people: People
    memory: Memory | None
    timeline: list[TimelinePoint]
    problem: str | None
    """What ended the test early."""
