"""A tracking session analyses an unbroken stretch of one recording, live or deferred, and merges its looks.

When a drone goes live again after a deferral it starts a new session, so that the tracker never follows a
person from live video into the older video that the backlog supplies later.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from skysweep.footage.transport.messages import Chunk
from skysweep.geo.pose import PoseTrack
from skysweep.pipeline.analysis.recording import RecordingAnalyser
from skysweep.pipeline.live.context import ConsumerContext
from skysweep.search.incidents.looks import Look
from skysweep.search.store.editions import NotAnalysed

POSES_BEFORE_S, POSES_AFTER_S = 12.0, 3.0
"""How far round a frame's time its poses may be, if they travel apart: video comes up to 8 s late."""

_CRASHES_A_CHUNK = 2
"""One death could be chance, such as a power cut."""
_CRASHES_A_RECORDING = 6
"""Each costs all of the actor's drones some seconds, so then the rest of the recording is skipped."""


class TrackingSession:
    def __init__(
        self,
        context: ConsumerContext,
        number: int,
        first: Chunk,
        reports: PoseTrack,
        learned: Mapping[str, float],
    ) -> None:
        self.recording, self._number, self._context = first.recording, number, context
        report = partial(context.report, first.drone, recording=first.recording)
        earlier = context.store.editions.earlier_runs(first.recording)
        self.analyser = RecordingAnalyser(context.models, first, report, reports, learned, earlier)
        self._name = f"{first.recording.key} {first.drone}"
        self._chunk_name = f"{first.sequence} {self._name}"

    def resume(self, start_s: float, end_s: float) -> None:
        """Begin at `start_s`, or after the last look up to `end_s` that an actor merged before it failed."""
        if merged_s := self._context.store.progress.look_times_s(self.recording, start_s, end_s):
            self.analyser.frames.looked_until(max(merged_s))
        self.analyser.start_at(max(merged_s) + 2e-3 if merged_s else start_s - 1e-3)

    def feed(self, chunk: Chunk) -> Iterator[Look]:
        """The chunk's looks, for `merge`. A chunk that actors have died on is skipped as a gap."""
        self._chunk_name, crashes = f"{chunk.sequence} {self._name}", self._context.leases.crashes
        in_all = sum(count for name, count in crashes.items() if name.partition(" ")[2] == self._name)
        if crashes[self._chunk_name] < _CRASHES_A_CHUNK and in_all < _CRASHES_A_RECORDING:
            return self.analyser.feed(chunk)
        self.analyser.frames.skip(chunk)
        if chunk.packets:
            reason = f"the video at {chunk.start_s:.1f} s crashes the decoder, and is skipped"
            hole = NotAnalysed(chunk.drone, self.recording.source, reason, crashed_at_s=[chunk.start_s // 1])
            self._context.report_hole(self.recording.id, hole)
        return iter(())

    def merge(self, looks: Iterator[Look], lag_s: Callable[[], float] | None = None) -> Iterator[None]:
        """Pauses after each look, so that the backlog can give way. `lag_s` is the age of live video."""
        context, drone, spent_s = self._context, self.recording.drone, self.analyser.spent_s
        while True:
            with context.leases.working_on(self._chunk_name):
                look = next(looks, None)
            while spent_s:
                context.stats.add(drone, *spent_s.popitem())
            if look is None:
                return
            context.leases.check()
            started = time.perf_counter()
            context.merger.merge(replace(look, session=self._number, lag_s=lag_s() if lag_s else None))
            context.stats.add(drone, "merge", time.perf_counter() - started)
            if lag_s is None:
                context.stats.add(drone, "frames_deferred")
            else:
                context.stats.add_latency("arrival", lag_s())
                context.stats.add_latency("capture", time.time() - look.time)
            yield
