"""All that an ingest actor holds for one drone."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import msgspec
from redis.client import Pipeline

from skysweep.footage.telemetry.plausible import JumpFilter
from skysweep.footage.transport.log import Record, partition_of
from skysweep.footage.transport.messages import Chunk, PoseReport
from skysweep.geo.earth import Position
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.analysis.recording import Frame
from skysweep.pipeline.live.admission import AdmissionControl, CpuUsage
from skysweep.pipeline.live.lanes import POSES_BEFORE_S, ConsumerContext, Lane
from skysweep.pipeline.live.reanalysis import admit_edition
from skysweep.pipeline.live.reorder import BufferedChunk, Cursor, ReorderBuffer
from skysweep.search.incidents.records import encode
from skysweep.search.media.replay import INDEX_STEP_S, poses_between, queue_entry
from skysweep.search.store.backlog import queue_segment

IDLE_S = 10.0
"""A recording that sends nothing for this long gets its last look, and its decoder is freed."""

_CURSORS = "skysweep:cursors"
_REORDER_S = 1.0
"""How long a chunk waits for those that it has overtaken."""

_QUEUE_BYTES, _LEAST_CHUNK_BYTES = 24 * 2**20, 2**16
_LIVE_RECORDINGS = 4
_REPORTS_KEPT_S = 60.0
_REDONE_S = 30.0
"""The most video that an actor can have analysed beyond its last commit."""


@dataclass
class RecordingState:
    """One recording."""

    feed: ReorderBuffer
    turn: AdmissionControl
    stored: bytes | None
    """Its cursor, as Redis has it."""
    lane: Lane | None = None
    heard_at: float = 0.0
    newest_s: float | None = None
    served_s: float = 0.0
    is_done: bool = False

    def ready(self) -> BufferedChunk | None:
        """The chunk to take next, unless it is waiting for an earlier one."""
        head = self.feed.head
        if head is None or head.chunk.sequence == self.feed.now.sequence:
            return head
        waited_s = self.turn.heard_at - head.place.arrived_at + time.monotonic() - self.heard_at
        return head if waited_s >= _REORDER_S else None


class DroneState:
    def __init__(self, drone: str, shop: ConsumerContext, now: Callable[[], float]) -> None:
        """`now` is by the log's clock."""
        self.drone, self.partition, self._shop, self._now = drone, partition_of(drone), shop, now
        self.streams: dict[str, RecordingState] = {}
        self.share = CpuUsage()
        self.heard_at = 0.0
        self._reports, self._jumps, self._has_old_reports = PoseTrack(), JumpFilter(), False
        self._indexed: dict[str, tuple[float, float]] = {}

    def add_poses(self, report: PoseReport, record: Record, index: Pipeline) -> None:
        self.heard_at = time.monotonic()
        if poses := [self._jumps.update(pose) for pose in report.poses]:
            self._index(index, record, "", poses[0].time_s)
            self._reports.extend(poses)
            self._reports.forget_before(poses[-1].time_s - _REPORTS_KEPT_S)
            if not any(each.lane for each in self.streams.values()):  # Or else each look moves the marker.
                self._shop.news[self.drone].moved = poses[-1].time_s, poses[-1]

    def add_chunk(self, chunk: Chunk, record: Record, index: Pipeline) -> None:
        recording, redis = chunk.recording, self._shop.store.redis
        stream = self.streams.get(recording.key)
        stored = stream.stored if stream else redis.hget(_CURSORS, self._field(recording.key))
        is_news = recording.edition and (stream is None or chunk.last)
        if is_news and not admit_edition(redis, chunk, is_known=bool(stream or stored)):
            return
        if stream is None:
            cursor = msgspec.json.decode(stored, type=Cursor) if stored else Cursor()
            turn = AdmissionControl(self.share, self._shop.tools.settings.ingest.late_s)
            stream = self.streams[recording.key] = RecordingState(
                ReorderBuffer(recording, cursor), turn, stored
            )
        if chunk.damage:
            self._shop.note(self.drone, chunk.damage, recording)
        self.heard_at = stream.heard_at = time.monotonic()
        if chunk.starts_at_keyframe:
            self._index(index, record, chunk.recording.id, chunk.start_s)
        item = BufferedChunk(
            chunk, record.place, max(len(record.message), _LEAST_CHUNK_BYTES), self._position(chunk)
        )
        if stream.feed.add(item):
            stream.is_done = False
            video_s = 0.0 if stream.newest_s is None else max(chunk.start_s - stream.newest_s, 0)
            stream.turn.hear(record.place.arrived_at, video_s)
            stream.newest_s = max(chunk.start_s, stream.newest_s or -math.inf)
            if stream.lane is None:  # Or else its looks say so.
                news = self._shop.news[self.drone]
                news.heard, news.ended = True, False

    def triage(self, turns: Collection[AdmissionControl]) -> None:
        """Defer what is not to be analysed live. It costs next to nothing, so it never waits."""
        now = self._now()
        queued_bytes = sum(each.feed.pending_bytes for each in self.streams.values())
        for stream in self.streams.values():
            while item := (stream.feed.head if queued_bytes > _QUEUE_BYTES else stream.ready()):
                is_late = now - item.place.arrived_at > stream.turn.late_s or queued_bytes > _QUEUE_BYTES
                if not (is_late or self._lacks_poses(item.chunk)):
                    if not stream.turn.live and self._may_start(stream, item, turns):
                        stream.feed.go_live(item)
                        stream.turn.start(now)
                    if stream.turn.live:
                        break
                self._defer(stream, item)
                queued_bytes -= item.size_bytes

    def serve(self, stream: RecordingState, item: BufferedChunk, eagerness: float) -> None:
        """Analyse a chunk live."""
        chunk, feed, started = item.chunk, stream.feed, time.perf_counter()
        lane = stream.lane
        video_s, stream.served_s = max(chunk.start_s - stream.served_s, 0) if lane else 0, chunk.start_s
        feed.take_live(item, lane is None or lane.frames.can_resume_at(chunk))
        with self._shop.catching_errors(self.drone, chunk.recording):
            lane = stream.lane = lane or self._open_lane(feed, chunk)
            lane.frames.pace.eagerness = eagerness
            self._analyse(lane, lane.feed(chunk), item.place.arrived_at)
            feed.now.learned = lane.frames.learned()
        if chunk.last:
            self._finish(stream, ended=True)
        stream.turn.charge(time.perf_counter() - started, video_s)

    def rest(self, everything: bool = False) -> None:
        """Finish with the recordings that have fallen silent, or with all."""
        for stream in self.streams.values():
            while everything and (item := stream.feed.head):
                self._defer(stream, item)
            is_idle = time.monotonic() - stream.heard_at > IDLE_S and not stream.feed.pending
            if (everything or is_idle) and not stream.is_done:
                self._finish(stream, ended=False)

    def queue_progress(self, pipe: Pipeline) -> None:
        """Add its stretches and cursors to the commit of offsets. If that fails, start again."""
        for name, stream in list(self.streams.items()):
            feed = stream.feed
            for stretch in feed.segments:
                queue_segment(pipe, stretch)
                self._shop.news[self.drone].deferred = True
            if (cursor := encode(feed.cursor)) != stream.stored:
                pipe.hset(_CURSORS, self._field(name), cursor)
            stream.stored, feed.segments = cursor, []
            if stream.is_done and not feed.pending:
                del self.streams[name]
                self._indexed.pop(feed.recording.id, None)

    def _field(self, recording_id: str) -> str:
        return f"{recording_id}\n{self.drone}"

    def _index(self, pipe: Pipeline, record: Record, recording_id: str, time_s: float) -> None:
        last_s, last_at = self._indexed.get(recording_id, (-math.inf, 0.0))
        if not (0 <= time_s - last_s < INDEX_STEP_S and record.place.arrived_at - last_at < INDEX_STEP_S):
            queue_entry(pipe, self._shop.log, record, recording_id, time_s)
            self._indexed[recording_id] = time_s, record.place.arrived_at

    def _position(self, chunk: Chunk) -> Position | None:
        pose = (
            chunk.poses[-1] if chunk.poses else self._reports.at(chunk.recording.started_at + chunk.start_s)
        )
        return pose.position if pose and chunk.packets else None

    def _lacks_poses(self, chunk: Chunk) -> bool:
        """Whether its poses came too long ago to be in memory, as they do when only video is spooled."""
        age_s = self._reports.newest_time_s - chunk.recording.started_at - chunk.start_s
        return bool(chunk.packets) and not chunk.poses and age_s > _REPORTS_KEPT_S - POSES_BEFORE_S

    def _may_start(
        self, stream: RecordingState, item: BufferedChunk, turns: Collection[AdmissionControl]
    ) -> bool:
        return (
            (item.chunk.starts_at_keyframe or stream.feed.now.keyframe is None)
            and sum(each.turn.live for each in self.streams.values()) < _LIVE_RECORDINGS
            and stream.turn.may_start(turns, item.place.arrived_at, self._now())
        )

    def _open_lane(self, feed: ReorderBuffer, chunk: Chunk) -> Lane:
        shop = self._shop
        if not (chunk.poses or self._has_old_reports):  # They may have gone to another actor.
            at = chunk.recording.started_at + chunk.start_s
            poses = PoseTrack(poses_between(shop.log, shop.store.redis, self.drone, at - POSES_BEFORE_S, at))
            self._reports.extend(map(JumpFilter().update, poses))
            self._has_old_reports = True
        lane = Lane(shop, feed.now.lane, chunk, self._reports, feed.now.learned)
        lane.cover(chunk.start_s, chunk.start_s + _REDONE_S)
        return lane

    def _analyse(self, lane: Lane, frames: Iterator[Frame], arrived_at: float | None) -> None:
        """With no `arrived_at`, the looks do not count as live."""
        lag_s = None if arrived_at is None else lambda: max(self._now() - arrived_at, 0.0)
        for _ in lane.analyse(frames, lag_s):
            if news := self._shop.news.get(self.drone):
                news.moved = None

    def _defer(self, stream: RecordingState, item: BufferedChunk) -> None:
        chunk = item.chunk
        can_resume = stream.lane.frames.can_resume_at(chunk) if stream.lane else chunk.starts_at_keyframe
        stream.feed.defer(item, can_resume)
        stream.turn.stop(item.place.arrived_at)
        stream.lane = None
        if chunk.poses and not stream.turn.floods and len(self.streams) == 1:
            self._shop.news[self.drone].moved = chunk.recording.started_at + chunk.start_s, chunk.poses[0]
        if chunk.last:
            self._finish(stream, ended=True)

    def _finish(self, stream: RecordingState, ended: bool) -> None:
        lane, stream.lane, stream.turn.live, stream.is_done = stream.lane, None, False, True
        news = self._shop.news[self.drone]
        if lane:
            with self._shop.catching_errors(self.drone, lane.recording):
                self._analyse(lane, lane.frames.finish(), stream.turn.heard_at if ended else None)
            news.gap_s += lane.frames.unseen_s
        stream.feed.settle(ends=True)
        news.ended |= ended and not any(each.feed.needed_from for each in self.streams.values())
