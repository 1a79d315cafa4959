"""Finds a recording's video, or a drone's poses, in the packet log again, by an index that ingest keeps."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

from redis import Redis
from redis.client import Pipeline

from skysweep.core.errors import InputError, MissingError
from skysweep.core.redis_client import redis_errors
from skysweep.footage.transport.log import PacketLog, Record, partition_of
from skysweep.footage.transport.messages import Chunk, Message, PoseReport, decode
from skysweep.geo.pose import Pose

INDEX_STEP_S = 5.0
"""The index has an entry at about this interval, of video and of poses."""

_INDEX = "skysweep:log:index"
_SILENCE_S = 3 * INDEX_STEP_S
"""Reading stops at a silence this long. What follows one has an entry of its own."""


def queue_entry(pipe: Pipeline, log: PacketLog, record: Record, recording_id: str, time_s: float) -> None:
    """Note where a recording's video from `time_s` on begins; with no id, the drone's poses."""
    key, retention_s = _key(log, record.drone, recording_id), log.retention_hours * 3600
    pipe.zadd(key, {str(record.place.offset): time_s})
    pipe.zremrangebyrank(key, 0, -math.ceil(retention_s / INDEX_STEP_S) - 100)
    pipe.expire(key, math.ceil(retention_s))


def chunks_between(
    log: PacketLog, redis: Redis, drone: str, recording_id: str, start_s: float, end_s: float
) -> Iterator[Chunk]:
    """In order, from the keyframe at or before `start_s`. Raises `MissingError` if none is in the log."""
    found: dict[int, Chunk] = {}

    def take(message: Message) -> float | None:
        if not isinstance(message, Chunk) or message.recording.id != recording_id:
            return None
        found[message.sequence] = message
        return math.inf if message.last else message.start_s

    _search(log, redis, drone, recording_id, start_s, end_s, take)
    chunks = [chunk for _, chunk in sorted(found.items()) if chunk.packets and chunk.start_s <= end_s]
    keyframes = [index for index, chunk in enumerate(chunks) if chunk.starts_at_keyframe]
    if not keyframes:
        raise MissingError(f"the video of drone {drone} at {start_s:.1f} s is no longer in the packet log")
    # Times that have been through JSON are rounded to a millisecond.
    before = [index for index in keyframes if chunks[index].start_s <= start_s + 1e-3]
    return iter(chunks[before[-1] if before else keyframes[0] :])


def poses_between(log: PacketLog, redis: Redis, drone: str, start_at: float, end_at: float) -> list[Pose]:
    """The poses that travelled apart from the video, between two Unix times and a little beyond."""
    poses: list[Pose] = []

    def take(message: Message) -> float | None:
        if not isinstance(message, PoseReport) or not message.poses:
            return None
        poses.extend(message.poses)
        return message.poses[-1].time_s

    _search(log, redis, drone, "", start_at, end_at, take)
    return poses


def purge_video(log: PacketLog, redis: Redis) -> None:
    """Delete every message, and the index."""
    log.purge()
    with redis_errors(redis):
        for key in redis.scan_iter(f"{_INDEX}:*", count=1000):
            redis.unlink(key)


def _key(log: PacketLog, drone: str, recording_id: str) -> str:
    return f"{_INDEX}:{log.name}:{recording_id}:{drone}"


def _search(
    log: PacketLog,
    redis: Redis,
    drone: str,
    recording_id: str,
    start_s: float,
    end_s: float,
    take: Callable[[Message], float | None],
) -> None:
    """Offer the drone's messages to `take`, which gives the time of each one that is of the right kind."""
    key = _key(log, drone, recording_id)
    with redis_errors(redis), redis.pipeline(transaction=False) as pipe:
        # Poses from long before say nothing, but a keyframe may be any way back.
        earliest = "-inf" if recording_id else start_s - _SILENCE_S
        pipe.zrevrangebyscore(key, start_s + 1e-3, earliest, start=0, num=1)
        pipe.zrangebyscore(key, start_s, end_s)
        entries: Any = pipe.execute()
    read_to = -1
    for first in sorted({int(offset) for offsets in entries for offset in offsets}):
        if first <= read_to:
            continue
        with closing(log.records(partition_of(drone), first)) as records:
            heard_at = None
            for record in records:
                if record.place.offset != first and record.place.arrived_at - (heard_at or 0) > _SILENCE_S:
                    break
                read_to, time_s = record.place.offset, None
                with suppress(InputError):
                    time_s = take(decode(record.message)) if record.drone == drone else None
                if time_s is not None:
                    heard_at = record.place.arrived_at
                    if time_s > end_s:
                        break
