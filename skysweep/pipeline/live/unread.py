"""The video that is in the packet log, and that no actor has read."""

from collections import Counter
from contextlib import closing, suppress
from itertools import takewhile
from typing import NamedTuple

from skysweep.core.errors import InputError
from skysweep.footage.transport.log import PARTITIONS, LogPosition, PacketLog
from skysweep.footage.transport.messages import Chunk, decode
from skysweep.search.store.backlog import LEAST_MS
from skysweep.search.store.store import Store


class UnreadVideo(NamedTuple):
    durations_ms: Counter[str]
    """By drone."""
    ends: dict[int, LogPosition]
    """The last record that was counted, in each partition that has one."""


def unread_video(log: PacketLog, store: Store, until: float) -> UnreadVideo:
    """What arrived before this Unix time, and is past the committed offsets."""
    unread = UnreadVideo(Counter(), {})
    for part, done in store.progress.offsets(log, range(PARTITIONS)).items():
        with closing(log.records(part, done.offset + 1 if done else 0)) as records:
            for record in takewhile(lambda each: each.place.arrived_at < until, records):
                unread.ends[part] = record.place
                with suppress(InputError):  # A bad message could not have been analysed.
                    if isinstance(chunk := decode(record.message), Chunk) and chunk.packets:
                        span_s = max(packet.video_time_s for packet in chunk.packets) - chunk.start_s
                        unread.durations_ms[chunk.drone] += max(round(span_s * 1000), LEAST_MS)
    return unread
