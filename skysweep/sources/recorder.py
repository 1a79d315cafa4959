"""Turns a connection's frames and poses into recordings, timed by when they arrived."""

import math
import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, groupby
from typing import NamedTuple

from skysweep.footage.transport.chunking import runs
from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.footage.video.reader import Codec, Packet
from skysweep.geo.optics import Optics
from skysweep.geo.pose import MAX_GAP_S, Pose, PoseTrack
from skysweep.sources.connection import JUMP_S, Arrival

_SETTLE_S = 0.5
"""Frames held while a connection opens come in a rush, so the clock is set from those after them."""

_DRIFT_S = 1.5
_DRIFT_WINDOW_S = 5.0
_MAX_HELD_FRAMES = 300
_POSE_HISTORY_S = 30.0


class _Segment:
    """A stretch of the stream whose timestamps run on unbroken."""

    def __init__(self, first: Arrival, poses: PoseTrack) -> None:
        self.origin_s, self.poses = first.stream_time_s, poses
        self.started_at = first.arrived_at
        self.drifted = False
        self._window_from, self._window_best = first.arrived_at, math.inf
        self._settled = False
        self.held: deque[Arrival] = deque()

    def add(self, frame: Arrival) -> Iterator[Arrival]:
        """Adds a frame, and gives those that no longer wait for the clock or for a pose."""
        self.held.append(frame)
        self._time(frame)
        while self.held and (len(self.held) > _MAX_HELD_FRAMES or self._is_ready(self.held[0], frame)):
            self._settled = True
            yield self.held.popleft()

    def poses_for(self, packets: list[Packet]) -> list[Pose]:
        """The poses that cover the packets, timed as the packets are."""
        times = [packet.video_time_s + self.origin_s for packet in packets]
        near = self.poses.covering(min(times), max(times))
        return [pose._replace(time_s=pose.time_s - self.origin_s) for pose in near]

    def _time(self, frame: Arrival) -> None:
        """Sets the clock by the least delayed frame, and notices when it drifts."""
        started_at = frame.arrived_at - (frame.stream_time_s - self.origin_s)
        if not self._settled:
            self.started_at = min(self.started_at, started_at)
            self._settled = frame.arrived_at - self.held[0].arrived_at >= _SETTLE_S
            return
        self._window_best = min(self._window_best, started_at)
        if abs(frame.arrived_at - self._window_from) >= _DRIFT_WINDOW_S:
            # One late frame after a stall proves nothing: its backlog may be right behind it.
            drifting = abs(self._window_best - self.started_at) > _DRIFT_S
            self.drifted = drifting and abs(started_at - self.started_at) > _DRIFT_S
            self._window_from, self._window_best = frame.arrived_at, math.inf

    def _is_ready(self, frame: Arrival, newest: Arrival) -> bool:
        awaits_pose = len(self.poses) > 0 and self.poses.newest_time_s < frame.stream_time_s
        return self._settled and (not awaits_pose or newest.stream_time_s - frame.stream_time_s > MAX_GAP_S)


class _TimedPacket(NamedTuple):
    segment: _Segment
    codec: Codec
    packet: Packet


def record(events: Iterable[Arrival | Pose], drone: str, source: str, optics: Optics) -> Iterator[Chunk]:
    """Each recording starts at a keyframe and ends with a `last` chunk."""
    for segment, timed in groupby(_timed(events), lambda each: each.segment):
        recording = Recording(
            drone=drone,
            id=secrets.token_hex(8),
            source=source,
            started_at=max(segment.started_at, 0),
            clock="arrival",
            optics=optics,
        )
        chunk, sequence = partial(Chunk, recording=recording), count()
        for codec, alike in groupby(timed, lambda each: each.codec):
            for packets in runs(each.packet for each in alike):
                poses = segment.poses_for(packets)
                yield chunk(sequence=next(sequence), codec=codec, packets=packets, poses=poses)
        yield chunk(sequence=next(sequence), codec=codec, packets=[], poses=[], last=True)


def _timed(events: Iterable[Arrival | Pose]) -> Iterator[_TimedPacket]:
    codec = None
    for segment, frame in _segments(events):
        codec = frame.codec or codec
        assert codec is not None, "a segment starts at a keyframe"
        packet = Packet(frame.stream_time_s - segment.origin_s, frame.codec is not None, frame.data)
        yield _TimedPacket(segment, codec, packet)


def _segments(events: Iterable[Arrival | Pose]) -> Iterator[tuple[_Segment, Arrival]]:
    segment, previous, poses = None, None, PoseTrack()
    for event in events:
        if isinstance(event, Pose):
            poses.extend([event])
            poses.forget_before(event.time_s - _POSE_HISTORY_S)
            continue
        jumped = previous is not None and _jumps(previous, event)
        previous = event
        if segment is not None and (jumped or (segment.drifted and event.codec)):
            yield from ((segment, frame) for frame in segment.held)
            segment = None
        if jumped:
            poses = PoseTrack()
        if segment is None and event.codec:
            segment = _Segment(event, poses)
        if segment is not None:
            yield from ((segment, frame) for frame in segment.add(event))
    if segment is not None:
        yield from ((segment, frame) for frame in segment.held)


def _jumps(before: Arrival, after: Arrival) -> bool:
    """Whether the timestamps went back, or leapt ahead of the time that passed."""
    step_s, waited_s = after.stream_time_s - before.stream_time_s, after.arrived_at - before.arrived_at
    return step_s < -JUMP_S or step_s - waited_s > JUMP_S
