"""The video that is in the packet log, and that no actor has read."""

from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

from skysweep.core.errors import InputError
from skysweep.footage.transport.log import PARTITIONS, LogPosition, PacketLog
from skysweep.footage.transport.messages import Chunk, decode
from skysweep.search.store.backlog import LEAST_MS
from skysweep.search.store.store import Store

_QUIET_S = 1.0
"""A log that gives nothing for this long has been read to its end."""


class UnreadVideo(NamedTuple):
    durations_ms: Counter[str]
    """By drone."""
    ends: dict[int, LogPosition]
    """The last record that was counted, in each partition that has one."""


def unread_video(log: PacketLog, store: Store, until: float) -> UnreadVideo:
    """What arrived before this Unix time, and is past the committed offsets."""
    after, unread = store.progress.offsets(log, range(PARTITIONS)), UnreadVideo(Counter(), {})
    with closing(log.reader()) as reader:
        reader.follow(after)
        while after and (records := reader.read(_QUIET_S)):
            for record in (each for each in records if each.place.arrived_at < until):
                after[record.partition] = unread.ends[record.partition] = record.place
                with suppress(InputError):  # It could not have been analysed.
                    if isinstance(chunk := decode(record.message), Chunk) and chunk.packets:
                        span_s = max(packet.video_time_s for packet in chunk.packets) - chunk.start_s
                        unread.durations_ms[chunk.drone] += max(round(span_s * 1000), LEAST_MS)
            # A drone that is still sending would keep this loop going.
            if passed := {each.partition for each in records if each.place.arrived_at >= until}:
                reader.follow(after := {part: at for part, at in after.items() if part not in passed})
    return unread
