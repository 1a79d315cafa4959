"""How the analysis is keeping up, and what needs someone's attention."""

import time
from collections.abc import Iterator
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from skysweep.core.disk import VIDEO_LEAVES_BYTES, free_bytes, full_disk_problem
from skysweep.core.settings import Settings
from skysweep.footage.transport.log import PARTITIONS
from skysweep.pipeline.examination.queues import active_queues
from skysweep.search.store.leases import Actor
from skysweep.search.store.stats import STAGES, LatencyKind, percentile_s
from skysweep.search.store.store import Store

_MOST_BYTES_S = 2.5e6
"""The most that one live drone is taken to send. An import is far faster, but is soon over."""

_REDIS_FULL_SHARE = 0.8


class _Documented(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class DroneStatus(_Documented):
    id: str
    state: Literal["live", "silent", "ended"]
    silent_s: float
    lag_s: float
    """From the packet log to the map, for its last live look."""
    frames_analysed: int
    frames_deferred: int
    """Those of `frames_analysed` that came from the backlog."""
    deferred_s: float
    """Video that waits in the backlog."""
    lost_s: float
    """Deferred video that left the log before its turn came."""
    gap_s: float
    errors: int
    last_error: str | None
    decode_s: float
    """With `analyse_s` and `merge_s`, the total time spent on it."""
    analyse_s: float
    merge_s: float


class ActorStatus(_Documented):
    index: int
    host: str
    pid: int
    working: bool
    busy: float
    """The share of its time that it has lately spent on video; `live_busy` leaves out the backlog."""
    live_busy: float
    drones: int
    deferring: int
    """How many of its live drones are being passed over."""
    problem: str | None


class Latency(_Documented):
    looks: int
    p50_s: float | None
    p95_s: float | None
    p99_s: float | None


class FileStatus(_Documented):
    drone: str
    source: str
    reason: str
    has_twin: bool
    """Whether another file, which was analysed, shows the same."""


class Alarm(_Documented):
    name: str
    message: str


class Status(_Documented):
    drones: list[DroneStatus]
    actors: list[ActorStatus]
    alarms: list[Alarm]
    not_analysed: list[FileStatus]
    """Footage that could not be analysed, wholly or in part."""
    deferred_s: float
    unread_s: float
    """The age of the oldest message that no actor has read."""
    expires_in_s: float | None
    """Until Kafka deletes the oldest video that is not analysed. The Redis log never does."""
    unexamined: int
    """Second opinions and postures that wait their turn."""
    unowned_partitions: int
    disk_free_bytes: int
    latency: dict[LatencyKind, Latency]
    """Of the operation's live looks."""


def read_status(store: Store, settings: Settings) -> Status:
    alive, waiting_s, totals = store.leases.actors(), store.backlog.waiting_s(), store.stats.drone_totals()
    unread_s = max((each.unread_s for each in alive), default=0.0)
    ages_s = [unread_s, *(time.time() - each.arrived_at for each in store.backlog.waiting(most_each=8))]
    expires_in_s = round(settings.log.retention_hours * 3600 - max(ages_s))
    status = Status(
        drones=[
            DroneStatus(
                **drone.to_json() | {"deferred_s": waiting_s.get(drone.id, 0)},
                **{f"{name}_s": round(totals[drone.id][name], 3) for name in (*STAGES, "lost")},
                frames_deferred=round(totals[drone.id]["frames_deferred"]),
            )
            for drone in store.drones()
        ],
        actors=[ActorStatus.model_validate(each, from_attributes=True) for each in alive],
        alarms=[],
        not_analysed=[
            FileStatus.model_validate(each, from_attributes=True) for each in store.editions.not_analysed()
        ],
        deferred_s=round(sum(waiting_s.values()), 1),
        unread_s=round(unread_s, 1),
        expires_in_s=expires_in_s if settings.log.backend == "kafka" else None,
        unexamined=sum(map(store.examinations.count, active_queues(settings))),
        unowned_partitions=store.leases.unowned_partitions(),
        disk_free_bytes=free_bytes(settings.data_dir),
        latency={kind: _latency(store, kind) for kind in get_args(LatencyKind)},
    )
    raised = [*_footage_alarms(status), *(("error", message) for message in store.alarms.recent_errors())]
    if not store.operation.review():  # An archive is read with no actors and no video.
        work, room = _work_alarms(status, settings), _room_alarms(status, settings, alive, store)
        raised = [*work, *room, *raised, *(("handoff_failing", text) for text in store.handoff.failures())]
    status.alarms = [Alarm(name=name, message=text) for name, text in raised]
    return status


def _latency(store: Store, kind: LatencyKind) -> Latency:
    counts = store.stats.latency_counts(kind)
    p50_s, p95_s, p99_s = (percentile_s(counts, share) for share in (0.5, 0.95, 0.99))
    return Latency(looks=counts.total(), p50_s=p50_s, p95_s=p95_s, p99_s=p99_s)


def _footage_alarms(status: Status) -> Iterator[tuple[str, str]]:
    if missed := [each for each in status.not_analysed if not each.has_twin]:
        more = f", and {len(missed) - 1} more that the report lists" if missed[1:] else ""
        first = missed[0]
        which = f"{first.source} of {first.drone} ({first.reason})"
        yield "not_analysed", f"footage was not analysed: {which}{more}"


def _work_alarms(status: Status, settings: Settings) -> Iterator[tuple[str, str]]:
    if unowned := status.unowned_partitions:
        yield "unowned", f"{unowned} of {PARTITIONS} partitions have no ingest actor, and their video waits"
    if failing := [each for each in status.actors if each.problem]:
        yield "actor_problem", f"ingest actor {failing[0].index}: {failing[0].problem}"
    if deferring := sum(each.deferring for each in status.actors):
        drones, waiting = sum(each.drones for each in status.actors), _span(status.deferred_s)
        message = f"{deferring} of {drones} drones wait their turn, and {waiting} of video is deferred"
        yield "overload", message
    if status.expires_in_s is not None and status.expires_in_s < settings.log.retention_hours * 1800:
        yield "expiry", f"video that is not analysed leaves the log in {_span(max(status.expires_in_s, 0))}"
    if (lost_s := sum(each.lost_s for each in status.drones)) > 0:
        yield "lost", f"{_span(lost_s)} of video left the log before it was analysed: fly that ground again"


def _room_alarms(
    status: Status, settings: Settings, alive: list[Actor], store: Store
) -> Iterator[tuple[str, str]]:
    room_bytes, limits = status.disk_free_bytes - VIDEO_LEAVES_BYTES, settings.ingest
    holds_video = settings.log.backend == "redis" or (settings.data_dir / "kafka").exists()
    bytes_s = holds_video * sum(min(each.bytes_s, each.drones * _MOST_BYTES_S) for each in alive)
    if full := full_disk_problem(settings.data_dir):
        yield "disk", full
    elif room_bytes < max(limits.disk_alarm_gb * 1e9, bytes_s * limits.disk_alarm_hours * 3600):
        when = f", enough for {_span(max(room_bytes, 0) / bytes_s)} of this flying" if bytes_s > 1e4 else ""
        yield "disk", f"the data folder's disk has {status.disk_free_bytes / 1e9:.1f} GB left{when}"
    if (share := store.alarms.memory_share()) > _REDIS_FULL_SHARE:
        yield "redis_memory", f"Redis has used {share:.0%} of its memory"


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
