"""All that a consumer holds for one drone: its recordings, and the poses that travel apart from them."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import msgspec

from skysweep.footage.telemetry.plausible import JumpFilter
from skysweep.footage.transport.log import Record, partition_of
from skysweep.footage.transport.messages import Chunk, PoseReport
from skysweep.geo.earth import Position
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.live.admission import AdmissionControl, CpuUsage
from skysweep.pipeline.live.context import ConsumerContext
from skysweep.pipeline.live.reorder import BufferedChunk, Cursor, ReorderBuffer
from skysweep.pipeline.live.session import POSES_BEFORE_S, TrackingSession
from skysweep.search.incidents.looks import Look
from skysweep.search.incidents.records import encode
from skysweep.search.media.replay import poses_between
from skysweep.search.store.progress import INDEX_STEP_S, Commit, queue_index_entry
from skysweep.search.store.section import Batch

IDLE_S = 10.0
"""A recording that sends nothing for this long gets its last look, and its decoder is freed."""

_REORDER_S = 1.0
"""How long a chunk waits for those that it has overtaken."""
_QUEUE_BYTES, _LEAST_CHUNK_BYTES = 24 * 2**20, 2**16
"""Video over this size is deferred to save memory. Tiny chunks count for more, since each has overheads."""
_LIVE_RECORDINGS = 4
_REPORTS_KEPT_S = 60.0
_REDONE_S = 30.0
"""The most video that an actor can have analysed beyond its last commit."""


@dataclass
class RecordingState:
    buffer: ReorderBuffer
    admission: AdmissionControl
    stored_cursor: bytes | None
    session: TrackingSession | None = None
    """None while the recording is deferred."""
    heard_at: float = 0.0
    newest_s: float | None = None
    served_s: float = 0.0
    is_done: bool = False

    def next_chunk(self) -> BufferedChunk | None:
        """None while the next chunk in the buffer waits for one that it has overtaken."""
        head = self.buffer.head
        if head is None or head.chunk.sequence == self.buffer.current.sequence:
            return head
        waited_s = self.admission.heard_at - head.place.arrived_at + time.monotonic() - self.heard_at
        return head if waited_s >= _REORDER_S else None


class DroneState:
    def __init__(self, drone: str, context: ConsumerContext, now: Callable[[], float]) -> None:
        """`now` gives the time by the log's clock."""
        self.drone, self.partition, self._context, self._now = drone, partition_of(drone), context, now
        self.recordings: dict[str, RecordingState] = {}
        self.usage, self.heard_at = CpuUsage(), 0.0
        self._reports, self._jumps, self._has_old_reports = PoseTrack(), JumpFilter(), False
        self._indexed: dict[str, tuple[float, float]] = {}

    def add_poses(self, report: PoseReport, record: Record, batch: Batch) -> None:
        self.heard_at = time.monotonic()
        if poses := [self._jumps.update(pose) for pose in report.poses]:
            self._index(batch, record, "", poses[0].time_s)
            self._reports.extend(poses)
            self._reports.forget_before(poses[-1].time_s - _REPORTS_KEPT_S)
            # While frames are analysed, each look moves the drone's marker.
            if not any(each.session for each in self.recordings.values()):
                self._context.updates[self.drone].moved = poses[-1].time_s, poses[-1]

    def add_chunk(self, chunk: Chunk, record: Record, batch: Batch) -> None:
        if (state := self._state_of(chunk)) is None:
            return
        if chunk.damage:
            self._context.report(self.drone, chunk.damage, chunk.recording)
        self.heard_at = state.heard_at = time.monotonic()
        if chunk.starts_at_keyframe:
            self._index(batch, record, chunk.recording.id, chunk.start_s)
        size_bytes = max(len(record.message), _LEAST_CHUNK_BYTES)
        if state.buffer.add(BufferedChunk(chunk, record.place, size_bytes, self._position(chunk))):
            state.is_done = False
            video_s = 0.0 if state.newest_s is None else max(chunk.start_s - state.newest_s, 0)
            state.admission.note_arrival(record.place.arrived_at, video_s)
            state.newest_s = max(chunk.start_s, state.newest_s or -math.inf)
            if state.session is None:  # While frames are analysed, each look marks the drone as heard.
                update = self._context.updates[self.drone]
                update.heard, update.ended = True, False

    def defer_excess(self, rivals: Collection[AdmissionControl]) -> None:
        """Defer the chunks that will not be analysed live. That is cheap, so it is done at every read."""
        now = self._now()
        queued_bytes = sum(each.buffer.pending_bytes for each in self.recordings.values())
        for state in self.recordings.values():
            admission = state.admission
            while item := (state.buffer.head if queued_bytes > _QUEUE_BYTES else state.next_chunk()):
                is_late = now - item.place.arrived_at > admission.late_s or queued_bytes > _QUEUE_BYTES
                if not (is_late or self._lacks_poses(item.chunk)):
                    if not admission.live and self._may_go_live(state, item, rivals):
                        state.buffer.go_live(item)
                        admission.start(now)
                    if admission.live:
                        break
                self._defer(state, item)
                queued_bytes -= item.size_bytes

    def analyse_live(self, state: RecordingState, item: BufferedChunk, eagerness: float) -> None:
        chunk, buffer, session, started = item.chunk, state.buffer, state.session, time.perf_counter()
        video_s, state.served_s = max(chunk.start_s - state.served_s, 0) if session else 0, chunk.start_s
        buffer.take_live(item, session is None or session.analyser.frames.can_resume_at(chunk))
        with self._context.catching_errors(self.drone, chunk.recording):
            session = state.session = session or self._open_session(buffer.current, chunk)
            session.analyser.pace.eagerness = eagerness
            self._merge(session, session.feed(chunk), item.place.arrived_at)
            buffer.current.learned = session.analyser.learned
        if chunk.last:
            self._finish(state, ended=True)
        state.admission.charge(time.perf_counter() - started, video_s)

    def finish_idle(self, everything: bool = False) -> None:
        """Finish with the recordings that have fallen silent, or with all of them."""
        for state in self.recordings.values():
            while everything and (item := state.buffer.head):
                self._defer(state, item)
            is_idle = time.monotonic() - state.heard_at > IDLE_S and not state.buffer.pending
            if (everything or is_idle) and not state.is_done:
                self._finish(state, ended=False)

    def add_progress(self, commit: Commit) -> None:
        """Move its new segments and cursors into `commit`. If that fails, the consumer must be replaced."""
        for key, state in list(self.recordings.items()):
            buffer = state.buffer
            if buffer.segments:
                commit.segments += buffer.segments
                self._context.updates[self.drone].deferred = True
            if (cursor := encode(buffer.cursor)) != state.stored_cursor:
                commit.cursors[key, self.drone] = cursor
            state.stored_cursor, buffer.segments = cursor, []
            if state.is_done and not buffer.pending:
                del self.recordings[key]
                self._indexed.pop(buffer.recording.id, None)

    def _state_of(self, chunk: Chunk) -> RecordingState | None:
        """None for a chunk of an edition that has been replaced."""
        recording, store = chunk.recording, self._context.store
        state = self.recordings.get(recording.key)
        stored = state.stored_cursor if state else store.progress.cursor(recording.key, self.drone)
        must_ask = recording.edition and (state is None or chunk.last)
        if must_ask and not store.editions.admit(chunk, is_known=bool(state or stored)):
            return None
        if state is None:
            buffer = ReorderBuffer(
                recording, msgspec.json.decode(stored, type=Cursor) if stored else Cursor()
            )
            admission = AdmissionControl(self.usage, self._context.models.settings.ingest.late_s)
            state = self.recordings[recording.key] = RecordingState(buffer, admission, stored)
        return state

    def _index(self, batch: Batch, record: Record, recording_id: str, time_s: float) -> None:
        last_s, last_at = self._indexed.get(recording_id, (-math.inf, 0.0))
        if not (0 <= time_s - last_s < INDEX_STEP_S and record.place.arrived_at - last_at < INDEX_STEP_S):
            queue_index_entry(batch, self._context.log, record, recording_id, time_s)
            self._indexed[recording_id] = time_s, record.place.arrived_at

    def _position(self, chunk: Chunk) -> Position | None:
        captured_at = chunk.recording.started_at + chunk.start_s
        pose = chunk.poses[-1] if chunk.poses else self._reports.at(captured_at)
        return pose.position if pose and chunk.packets else None

    def _lacks_poses(self, chunk: Chunk) -> bool:
        """Whether its poses came too long ago to be in memory, as they do when only video is spooled."""
        age_s = self._reports.newest_time_s - chunk.recording.started_at - chunk.start_s
        return bool(chunk.packets) and not chunk.poses and age_s > _REPORTS_KEPT_S - POSES_BEFORE_S

    def _may_go_live(
        self, state: RecordingState, item: BufferedChunk, rivals: Collection[AdmissionControl]
    ) -> bool:
        return (
            (item.chunk.starts_at_keyframe or state.buffer.current.keyframe is None)
            and sum(each.admission.live for each in self.recordings.values()) < _LIVE_RECORDINGS
            and state.admission.may_start(rivals, item.place.arrived_at, self._now())
        )

    def _open_session(self, cursor: Cursor, chunk: Chunk) -> TrackingSession:
        context = self._context
        if not (chunk.poses or self._has_old_reports):  # Another actor may have read the earlier poses.
            at = chunk.recording.started_at + chunk.start_s
            poses = PoseTrack(poses_between(context.log, context.store, self.drone, at - POSES_BEFORE_S, at))
            self._reports.extend(map(JumpFilter().update, poses))
            self._has_old_reports = True
        session = TrackingSession(context, cursor.session, chunk, self._reports, cursor.learned)
        session.resume(chunk.start_s, chunk.start_s + _REDONE_S)
        return session

    def _merge(self, session: TrackingSession, looks: Iterator[Look], arrived_at: float | None) -> None:
        """With no `arrived_at`, the looks do not count as live."""
        lag_s = None if arrived_at is None else lambda: max(self._now() - arrived_at, 0.0)
        for _ in session.merge(looks, lag_s):
            if update := self._context.updates.get(self.drone):
                update.moved = None  # The look has moved the marker further.

    def _defer(self, state: RecordingState, item: BufferedChunk) -> None:
        chunk, session, state.session = item.chunk, state.session, None
        state.buffer.defer(
            item, session.analyser.frames.can_resume_at(chunk) if session else chunk.starts_at_keyframe
        )
        state.admission.stop(item.place.arrived_at)
        if chunk.poses and not state.admission.floods and len(self.recordings) == 1:
            self._context.updates[self.drone].moved = (
                chunk.recording.started_at + chunk.start_s,
                chunk.poses[0],
            )
        if chunk.last:
            self._finish(state, ended=True)

    def _finish(self, state: RecordingState, ended: bool) -> None:
        session, state.session, state.admission.live, state.is_done = state.session, None, False, True
        update = self._context.updates[self.drone]
        if session:
            with self._context.catching_errors(self.drone, session.recording):
                self._merge(session, session.analyser.finish(), state.admission.heard_at if ended else None)
            update.gap_s += session.analyser.frames.unseen_s
        state.buffer.close_segment(ends=True)
        update.ended |= ended and not any(each.buffer.needed_from for each in self.recordings.values())
