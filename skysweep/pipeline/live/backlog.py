"""Analyses deferred video from the log, a look at a time, whenever a consumer has no live video to serve."""

import random
import time
from collections.abc import Generator
from contextlib import closing, suppress
from typing import NamedTuple

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.plausible import JumpFilter
from skysweep.footage.transport.log import partition_of
from skysweep.footage.transport.messages import Chunk, decode, recording_key
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.live.context import ConsumerContext
from skysweep.pipeline.live.reorder import GOP_CHUNKS
from skysweep.pipeline.live.session import POSES_AFTER_S, POSES_BEFORE_S, TrackingSession
from skysweep.search.media.replay import poses_between
from skysweep.search.store.backlog import Segment
from skysweep.search.store.editions import NotAnalysed

_POLL_S = 0.5
_STALLED_S = 5.0
_RECORDS_A_STEP = 64


class _OpenSession(NamedTuple):
    """The session of the last segment, kept in case the next segment continues it."""

    segment: Segment
    session: TrackingSession
    reports: PoseTrack

    def continues_in(self, segment: Segment) -> bool:
        last, names = self.segment, ("drone", "recording", "edition", "session")
        is_same_session = all(getattr(last, name) == getattr(segment, name) for name in names)
        return is_same_session and last.first <= segment.first <= last.last + 1


class BacklogWorker:
    def __init__(self, context: ConsumerContext) -> None:
        self._context, self._store = context, context.store
        self._job: Generator[None] | None = None
        self._claimed: str | None = None
        self._stepped_at = self._poll_at = 0.0
        self._open: _OpenSession | None = None

    @property
    def has_work(self) -> bool:
        return self._job is not None

    def wake(self) -> None:
        """Look for work at the next step, since a segment has just been added."""
        self._poll_at = 0.0

    def step(self) -> None:
        """Do about one look's work, if any video waits."""
        if self._job is None and time.monotonic() >= self._poll_at:
            self._start_next()
        if self._job is not None:
            self._stepped_at = time.monotonic()
            if next(self._job, "done"):
                self._start_next()

    def release_if_stalled(self) -> None:
        """Leave the segment to other actors if live video has kept this one from it."""
        if self._job is not None and time.monotonic() - self._stepped_at > _STALLED_S:
            self.close()

    def close(self) -> None:
        """Whoever claims the segment next goes on from its last look."""
        if self._job is not None:
            self._job.close()
        self._job = self._open = None
        self._claim([])

    def _start_next(self) -> None:
        self._poll_at, self._stepped_at = time.monotonic() + _POLL_S, time.monotonic()
        drones = list(self._store.backlog.waiting_s())
        random.shuffle(drones)  # One long import must not hold up the other drones.
        segment = self._claim(drones)
        self._job = self._work(segment) if segment else None
        if segment is None:
            self._open = None

    def _claim(self, drones: list[str]) -> Segment | None:
        if not (drones or self._claimed):
            return None
        working = {each.id for each in self._store.leases.actors() if each.working}
        segment = self._store.backlog.claim(self._context.leases.actor.id, self._claimed, drones, working)
        self._claimed = segment.drone if segment else None
        return segment

    def _work(self, segment: Segment) -> Generator[None]:
        edition, is_lost = self._store.editions.current(segment.recording, segment.drone), False
        if edition is None or edition.name == segment.edition:  # A later edition covers the same video.
            chunks = yield from self._load(segment)
            if is_lost := not chunks or chunks[0].sequence > segment.first:
                self._report_loss(segment, chunks[0].start_s if chunks else segment.end_s)
            if chunks:
                with self._context.catching_errors(segment.drone, chunks[0].recording):
                    yield from self._analyse(segment, chunks)
        self._store.backlog.remove(segment, is_lost)
        self._context.publish(segment.drone)

    def _report_loss(self, segment: Segment, until_s: float) -> None:
        context, lost_s = self._context, max(until_s - segment.start_s, 0.1)
        reason = f"{lost_s:.0f} s of video left the log before its turn came"
        context.stats.add(segment.drone, "lost", lost_s)
        context.updates[segment.drone].gap_s += lost_s
        if segment.edition:
            context.report_hole(
                segment.recording, NotAnalysed(segment.drone, segment.source, reason, lost_s=lost_s)
            )
        else:
            context.report(segment.drone, reason)

    def _load(self, segment: Segment) -> Generator[None, None, list[Chunk]]:
        """The segment's chunks in order, with those on either side that share a keyframe with them."""
        found: dict[int, Chunk] = {}
        key = recording_key(segment.recording, segment.edition)
        near = range(segment.first - GOP_CHUNKS, segment.last + GOP_CHUNKS)
        with closing(self._context.log.records(partition_of(segment.drone), segment.first_offset)) as records:
            for count, record in enumerate(records, start=1):
                if record.place.offset > segment.last_offset:
                    break
                with suppress(InputError):  # A bad message was reported when it first came.
                    chunk = decode(record.message) if record.drone == segment.drone else None
                    if isinstance(chunk, Chunk) and chunk.recording.key == key and chunk.sequence in near:
                        found.setdefault(chunk.sequence, chunk)
                if count % _RECORDS_A_STEP == 0:
                    yield
        keyframes = (at for at, each in found.items() if at <= segment.first and each.starts_at_keyframe)
        first, last = max(keyframes, default=segment.first), segment.last
        # A negative session is a chunk that came late, and those after it could not be decoded without it.
        while segment.session < 0 and last + 1 in found and not found[last + 1].starts_at_keyframe:
            last += 1
        return [chunk for at, chunk in sorted(found.items()) if first <= at <= last]

    def _analyse(self, segment: Segment, chunks: list[Chunk]) -> Generator[None]:
        context, drone, last, self._open = self._context, segment.drone, self._open, None
        end_s = max([segment.end_s, *(packet.video_time_s for packet in chunks[-1].packets)])
        if last and last.continues_in(segment):
            _, session, reports = last
        else:
            session = TrackingSession(
                context, segment.session, chunks[0], reports := PoseTrack(), segment.learned
            )
            session.resume(segment.start_s, end_s)
        if not all(chunk.poses for chunk in chunks if chunk.packets):
            start_at = segment.started_at + segment.start_s - POSES_BEFORE_S
            end_at = segment.started_at + end_s + POSES_AFTER_S
            poses = PoseTrack(poses_between(context.log, self._store, drone, start_at, end_at))
            reports.extend(map(JumpFilter().update, poses))
            reports.forget_before(start_at)
        for chunk in chunks:
            with context.catching_errors(drone, chunk.recording):
                yield from session.merge(session.feed(chunk))
        ends = segment.ends or chunks[-1].last
        yield from session.merge(session.analyser.finish() if ends else session.analyser.flush())
        if (unseen_s := session.analyser.frames.unseen_s) or ends:
            context.updates[drone].gap_s += unseen_s
        else:
            self._open = _OpenSession(segment, session, reports)
