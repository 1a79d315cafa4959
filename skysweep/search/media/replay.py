"""Finds a recording's video, or a drone's poses, in the packet log again, by an index that ingest keeps."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from skysweep.core.errors import InputError, MissingError
from skysweep.footage.transport.log import PacketLog, partition_of
from skysweep.footage.transport.messages import Chunk, Message, PoseReport, decode
from skysweep.geo.pose import Pose
from skysweep.search.store.progress import INDEX_STEP_S
from skysweep.search.store.store import Store

_SILENCE_S = 3 * INDEX_STEP_S
"""Reading stops at a silence this long. What follows one has an entry of its own."""


def chunks_between(
    log: PacketLog, store: Store, drone: str, recording_id: str, start_s: float, end_s: float
) -> Iterator[Chunk]:
    """List the chunks from the keyframe at or before `start_s`. Raises `MissingError` if there is none."""
    found: dict[int, Chunk] = {}

    def take(message: Message) -> float | None:
        if not isinstance(message, Chunk) or message.recording.id != recording_id:
            return None
        found[message.sequence] = message
        return math.inf if message.last else message.start_s

    _search(log, store, drone, recording_id, start_s, end_s, take)
    chunks = [chunk for _, chunk in sorted(found.items()) if chunk.packets and chunk.start_s <= end_s]
    keyframes = [index for index, chunk in enumerate(chunks) if chunk.starts_at_keyframe]
    if not keyframes:
        raise MissingError(f"the video of drone {drone} at {start_s:.1f} s is no longer in the packet log")
    # Times that have been through JSON are rounded to a millisecond.
    before = [index for index in keyframes if chunks[index].start_s <= start_s + 1e-3]
    return iter(chunks[before[-1] if before else keyframes[0] :])


def poses_between(log: PacketLog, store: Store, drone: str, start_at: float, end_at: float) -> list[Pose]:
    """The poses that travelled apart from the video, between two Unix times and a little beyond."""
    poses: list[Pose] = []

    def take(message: Message) -> float | None:
        if not isinstance(message, PoseReport) or not message.poses:
            return None
        poses.extend(message.poses)
        return message.poses[-1].time_s

    _search(log, store, drone, "", start_at, end_at, take)
    return poses


def purge_video(log: PacketLog, store: Store) -> None:
    """Delete every message, and the index."""
    log.purge()
    store.progress.clear_index()


def _search(
    log: PacketLog,
    store: Store,
    drone: str,
    recording_id: str,
    start_s: float,
    end_s: float,
    take: Callable[[Message], float | None],
) -> None:
    """Offer the drone's messages to `take`, which gives the time of each one that is of the right kind."""
    # Poses from long before say nothing, but a keyframe may be any way back.
    earliest_s = -math.inf if recording_id else start_s - _SILENCE_S
    read_to = -1
    for first in store.progress.indexed_offsets(log, drone, recording_id, earliest_s, start_s, end_s):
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
