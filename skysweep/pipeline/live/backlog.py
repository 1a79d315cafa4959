"""Analyses deferred video from the log, a look at a time, whenever an actor has room."""

import random
import time
from collections.abc import Generator
from contextlib import closing, suppress

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.plausible import JumpFilter
from skysweep.footage.transport.log import partition_of
from skysweep.footage.transport.messages import Chunk, decode, recording_key
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.live.lanes import POSES_AFTER_S, POSES_BEFORE_S, ConsumerContext, Lane
from skysweep.pipeline.live.leases import actors
from skysweep.pipeline.live.reorder import GOP_CHUNKS
from skysweep.search.media.replay import poses_between
from skysweep.search.store.backlog import (
    KEPT_LOST,
    LOST,
    WAITING_MS,
    Segment,
    decode_segment,
    deferred_seconds,
    queue_key,
)
from skysweep.search.store.editions import NotAnalysed, read_edition
from skysweep.search.store.transaction import Transaction, transact

_CLAIMS = "skysweep:server:claims"
_ASK_EVERY_S = 0.5
_STALLED_S = 5.0
_RECORDS_A_STEP = 64


class BacklogWorker:
    """One actor at a time claims a drone's backlog, so that each lane is analysed in order."""

    def __init__(self, shop: ConsumerContext) -> None:
        self._shop, self._redis = shop, shop.store.redis
        self._job: Generator[None] | None = None
        self._claimed: str | None = None
        self._stepped_at = self._ask_at = 0.0
        self._last: tuple[Segment, Lane, PoseTrack] | None = None

    @property
    def has_work(self) -> bool:
        return self._job is not None

    def wake(self) -> None:
        """There is something new in the backlog."""
        self._ask_at = 0.0

    def step(self) -> None:
        """Do a little, if anything waits."""
        if self._job is None and time.monotonic() >= self._ask_at:
            self._choose()
        if self._job is not None:
            self._stepped_at = time.monotonic()
            if next(self._job, "done"):
                self._choose()

    def give_way(self) -> None:
        """Leave the stretch to others if live video has kept this actor from it."""
        if self._job is not None and time.monotonic() - self._stepped_at > _STALLED_S:
            self.close()

    def close(self) -> None:
        """Whoever takes the stretch up goes on from its last look."""
        if self._job is not None:
            self._job.close()
        self._job = self._last = None
        self._claim([], set())

    def _choose(self) -> None:
        self._ask_at, self._stepped_at = time.monotonic() + _ASK_EVERY_S, time.monotonic()
        drones = list(deferred_seconds(self._redis))
        random.shuffle(drones)  # So that one long import does not hold up the rest.
        head = self._claim(
            drones, {each.id for each in actors(self._redis) if each.working} if drones else set()
        )
        self._job = self._work(head) if head else None
        if head is None:
            self._last = None

    def _claim(self, drones: list[str], working: set[str]) -> bytes | None:
        """Give up any claim, and take the first of `drones` that is free; its oldest stretch."""
        me = self._shop.leases.actor.id

        def attempt(transaction: Transaction) -> tuple[str | None, bytes | None]:
            if self._claimed and transaction.read(("HGET", _CLAIMS, self._claimed)) == [me.encode()]:
                transaction.pipe.hdel(_CLAIMS, self._claimed)
            for drone in drones:
                holder, head = transaction.read(("HGET", _CLAIMS, drone), ("LINDEX", queue_key(drone), 0))
                if head and (holder or b"").decode() not in working - {me}:
                    transaction.pipe.hset(_CLAIMS, drone, me)
                    return drone, head
            return None, None

        head = None
        if drones or self._claimed:
            self._claimed, head = transact(self._redis, attempt)
        return head

    def _work(self, record: bytes) -> Generator[None]:
        stretch, shop = decode_segment(record), self._shop
        current = read_edition(self._redis, stretch.recording, stretch.drone)
        if current and current.name != stretch.edition:  # A later edition covers the same video.
            self._finish(stretch, record, is_whole=True)
            return
        chunks = yield from self._load(stretch)
        is_whole = bool(chunks) and chunks[0].sequence <= stretch.first
        if not is_whole:
            lost_s = max((chunks[0].start_s if chunks else stretch.end_s) - stretch.start_s, 0.1)
            reason, news = (
                f"{lost_s:.0f} s of video left the log before its turn came",
                shop.news[stretch.drone],
            )
            shop.note(stretch.drone, reason)
            shop.stats.add(stretch.drone, "lost", lost_s)
            news.gap_s += lost_s
            if stretch.edition:
                hole = NotAnalysed(stretch.drone, stretch.source, reason, lost_s=lost_s)
                news.holes.append((stretch.recording, hole))
        if chunks:
            with shop.catching_errors(stretch.drone, chunks[0].recording):
                yield from self._analyse(stretch, chunks)
        self._finish(stretch, record, is_whole)

    def _load(self, stretch: Segment) -> Generator[None, None, list[Chunk]]:
        """Its chunks in order, with those on either side that share a keyframe with them."""
        found: dict[int, Chunk] = {}
        near = range(stretch.first - GOP_CHUNKS, stretch.last + GOP_CHUNKS)
        with closing(self._shop.log.records(partition_of(stretch.drone), stretch.first_offset)) as records:
            for count, record in enumerate(records, start=1):
                if record.place.offset > stretch.last_offset:
                    break
                with suppress(InputError):  # It was reported when it first came.
                    chunk = decode(record.message) if record.drone == stretch.drone else None
                    if (
                        isinstance(chunk, Chunk)
                        and chunk.recording.key == recording_key(stretch.recording, stretch.edition)
                        and chunk.sequence in near
                    ):
                        found.setdefault(chunk.sequence, chunk)
                if count % _RECORDS_A_STEP == 0:
                    yield
        keyframes = (at for at, each in found.items() if at <= stretch.first and each.starts_at_keyframe)
        first, last = max(keyframes, default=stretch.first), stretch.last
        while stretch.lane < 0 and last + 1 in found and not found[last + 1].starts_at_keyframe:
            last += 1
        return [chunk for at, chunk in sorted(found.items()) if first <= at <= last]

    def _analyse(self, stretch: Segment, chunks: list[Chunk]) -> Generator[None]:
        shop, last, self._last = self._shop, self._last, None
        end_s = max([stretch.end_s, *(packet.video_time_s for packet in chunks[-1].packets)])
        if last and _follows(stretch, last[0]):
            _, lane, reports = last
        else:
            lane = Lane(shop, stretch.lane, chunks[0], reports := PoseTrack(), stretch.learned)
            lane.cover(stretch.start_s, end_s)
        if not all(chunk.poses for chunk in chunks if chunk.packets):
            start_at = stretch.started_at + stretch.start_s - POSES_BEFORE_S
            end_at = stretch.started_at + end_s + POSES_AFTER_S
            poses = PoseTrack(poses_between(shop.log, self._redis, stretch.drone, start_at, end_at))
            reports.extend(map(JumpFilter().update, poses))
            reports.forget_before(start_at)
        for chunk in chunks:
            with shop.catching_errors(stretch.drone, chunk.recording):
                yield from lane.analyse(lane.feed(chunk), None)
        ends = stretch.ends or chunks[-1].last
        yield from lane.analyse(lane.frames.finish(None if ends else False), None)
        if ends or lane.frames.unseen_s:
            shop.news[stretch.drone].gap_s += lane.frames.unseen_s
        else:
            self._last = stretch, lane, reports

    def _finish(self, stretch: Segment, record: bytes, is_whole: bool) -> None:
        queue = queue_key(stretch.drone)

        def attempt(transaction: Transaction) -> None:
            pipe = transaction.pipe
            head, count = transaction.read(("LINDEX", queue, 0), ("LLEN", queue))
            if head != record:
                return
            pipe.lpop(queue)
            if count == 1:
                pipe.hdel(WAITING_MS, stretch.drone)
            else:
                pipe.hincrby(WAITING_MS, stretch.drone, -stretch.duration_ms)
            if not is_whole:
                pipe.rpush(LOST, record)
                pipe.ltrim(LOST, -KEPT_LOST, -1)

        transact(self._redis, attempt)
        self._shop.publish(stretch.drone)


def _follows(stretch: Segment, before: Segment) -> bool:
    same = (stretch.drone, stretch.recording, stretch.lane) == (before.drone, before.recording, before.lane)
    return same and stretch.edition == before.edition and before.first <= stretch.first <= before.last + 1
