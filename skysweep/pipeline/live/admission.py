"""Decides which recordings a consumer analyses live, when it has no time for all of them."""

import math
from collections.abc import Collection
from dataclasses import dataclass

_PRIORITY_S = 6.0
"""A recording that goes live again is served first for this long, since tracks need unbroken video."""

_LEAST_BREAK_S = 4.0
_LONGEST_GOP_S = 12.0
_BUDGET = 0.85
"""The share of a consumer's time that is promised to live video. The rest absorbs bursts."""

_FLOOD_SPEED = 2.0
_SPEED_MEMORY_S = 3.0
_COST_MEMORY_S = 20.0
_USE_MEMORY_S = 60.0


@dataclass
class CpuUsage:
    """The time that one drone's live video has lately taken."""

    used_s: float = 0.0

    def fade(self, elapsed_s: float) -> None:
        self.used_s *= math.exp(-elapsed_s / _USE_MEMORY_S)


@dataclass
class AdmissionControl:
    """Whether one recording is live or deferred, and what it costs. Times are by the log's clock."""

    usage: CpuUsage
    late_s: float
    live: bool = False
    deferred_at: float | None = None
    priority_until: float = 0.0
    speed: float = 0.0
    """Seconds of video that arrive in a second."""
    heard_at: float = 0.0
    _asked_at: float = 0.0
    _worked_s: float = 0.05
    _video_s: float = 1.0

    @property
    def floods(self) -> bool:
        """Whether video comes far faster than it was flown, as from an import or a spool that is emptying."""
        return self.speed > _FLOOD_SPEED

    @property
    def load(self) -> float:
        """The share of the consumer's time that it takes when live."""
        return self._worked_s / self._video_s * max(self.speed, 1)

    def note_arrival(self, arrived_at: float, video_s: float) -> None:
        self.speed *= math.exp(-max(arrived_at - self.heard_at, 0) / _SPEED_MEMORY_S)
        self.speed, self.heard_at = min(self.speed + video_s / _SPEED_MEMORY_S, 30), arrived_at

    def charge(self, worked_s: float, video_s: float) -> None:
        """Record that analysing `video_s` of video took `worked_s`."""
        kept = math.exp(-video_s / _COST_MEMORY_S)
        self._worked_s, self._video_s = self._worked_s * kept + worked_s, self._video_s * kept + video_s
        self.usage.used_s += worked_s

    def rank(self, now: float) -> tuple[bool, float]:
        """The lowest is served next, so it is the costliest drone whose video grows late and is deferred."""
        return now > self.priority_until or self.floods, self.usage.used_s

    def start(self, now: float) -> None:
        self.priority_until = 0.0 if self.deferred_at is None else now + _PRIORITY_S
        self.live, self.deferred_at = True, None

    def stop(self, arrived_at: float) -> None:
        if self.deferred_at is None:
            self.live, self.deferred_at = False, arrived_at

    def may_start(self, rivals: Collection["AdmissionControl"], arrived_at: float, now: float) -> bool:
        """Whether to go live at a keyframe. `rivals` are those of all the consumer's recordings."""
        if self.deferred_at is None:
            return now - arrived_at < self.late_s
        if now - arrived_at > self.late_s / 2 or arrived_at - self.deferred_at < _LEAST_BREAK_S:
            return False
        self._asked_at, used_s = now, self.usage.used_s
        live = [each for each in rivals if each.live]
        # Room is kept for deferred drones that have had less time, until their next keyframes come.
        ahead = [
            each
            for each in rivals
            if not (each.live or each.floods or each is self)
            and now - each._asked_at < _LONGEST_GOP_S
            and (each.usage.used_s < used_s or self.floods)
        ]
        if sum(each.load for each in [self, *live, *ahead]) <= _BUDGET:
            return True
        promised = ahead + [each for each in live if now <= each.priority_until]
        if self.floods or (promised and sum(each.load for each in [self, *promised]) > _BUDGET):
            return False
        return not live or any(each.usage.used_s >= used_s for each in live)
