"""The record of video that was passed over, and waits in the log."""

from typing import Any

import msgspec
from redis.client import Pipeline

from skysweep.search.incidents.records import encode

WAITING_MS = "skysweep:deferred"
LOST = "skysweep:lost"
KEPT_LOST = 1000

_LEAST_MS = 100
"""What a photo counts for, so that a drone's total is 0 only when nothing waits."""


class Segment(msgspec.Struct, kw_only=True):
    """Some seconds of one recording, and where they are in the log."""

    drone: str
    recording: str
    lane: int
    first: int
    last: int
    """Sequence numbers of chunks."""
    first_offset: int
    last_offset: int
    arrived_at: float
    """Of the record at `first_offset`, by the log's clock."""
    started_at: float
    """The Unix time at which the recording's video time is 0."""
    start_s: float
    end_s: float
    ends: bool = False
    """Whether the video stopped there, so that its last frame may need a look."""
    track: list[list[float]] = []
    """Where the drone flew, as [longitude, latitude]."""
    learned: dict[str, float] = {}
    """From `Frames.learned`."""
    edition: str = ""
    source: str = ""

    @property
    def duration_ms(self) -> int:
        return max(round((self.end_s - self.start_s) * 1000), _LEAST_MS)


decode_segment = msgspec.json.Decoder(Segment).decode


def queue_key(drone: str) -> str:
    return f"skysweep:deferred:{drone}"


def queue_segment(pipe: Pipeline, stretch: Segment) -> None:
    """Add a stretch to the end of its drone's queue, in a transaction."""
    pipe.rpush(queue_key(stretch.drone), encode(stretch))
    pipe.hincrby(WAITING_MS, stretch.drone, stretch.duration_ms)


def deferred_seconds(redis: Any) -> dict[str, float]:
    """For each drone that has any, the video that waits."""
    return {drone.decode(): int(ms) / 1000 for drone, ms in redis.hgetall(WAITING_MS).items()}


def waiting_segments(redis: Any, most_each: int) -> list[Segment]:
    """The oldest of each drone."""
    with redis.pipeline(transaction=False) as pipe:
        for drone in sorted(deferred_seconds(redis)):
            pipe.lrange(queue_key(drone), 0, most_each - 1)
        return [decode_segment(each) for queue in pipe.execute() for each in queue]


def lost_segments(redis: Any) -> list[Segment]:
    """The latest of those that left the log before their turn came."""
    return [decode_segment(each) for each in redis.lrange(LOST, 0, -1)]
