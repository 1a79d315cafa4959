"""Whose video an actor analyses live, when it cannot analyse all of it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

_TURN_S = 6.0
"""A recording that comes back from a deferral goes first for this long: merging wants unbroken runs."""

_LEAST_BREAK_S = 4.0
_LONGEST_GOP_S = 12.0
_BUDGET = 0.85
"""The share of an actor's time that is promised to turns. The rest absorbs bursts."""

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
    """One recording's claim on its actor. Times are by the log's clock."""

    share: CpuUsage
    late_s: float
    live: bool = False
    deferred_at: float | None = None
    first_until: float = 0.0
    speed: float = 0.0
    """Seconds of video that arrive in a second."""
    heard_at: float = 0.0
    _asked_at: float = 0.0
    _worked_s: float = 0.05
    _video_s: float = 1.0

    @property
    def floods(self) -> bool:
        """As an import does, or a spool that is being emptied."""
        return self.speed > _FLOOD_SPEED

    @property
    def load(self) -> float:
        """The share of the actor that it takes when live."""
        return self._worked_s / self._video_s * max(self.speed, 1)

    def hear(self, arrived_at: float, video_s: float) -> None:
        self.speed *= math.exp(-max(arrived_at - self.heard_at, 0) / _SPEED_MEMORY_S)
        self.speed, self.heard_at = min(self.speed + video_s / _SPEED_MEMORY_S, 30), arrived_at

    def charge(self, worked_s: float, video_s: float) -> None:
        """Count in the time that some video took."""
        kept = math.exp(-video_s / _COST_MEMORY_S)
        self._worked_s, self._video_s = self._worked_s * kept + worked_s, self._video_s * kept + video_s
        self.share.used_s += worked_s

    def rank(self, now: float) -> tuple[bool, float]:
        """The lowest is served next, so that it is the greediest whose video grows late."""
        return now > self.first_until or self.floods, self.share.used_s

    def start(self, now: float) -> None:
        self.first_until = 0.0 if self.deferred_at is None else now + _TURN_S
        self.live, self.deferred_at = True, None

    def stop(self, arrived_at: float) -> None:
        if self.deferred_at is None:
            self.live, self.deferred_at = False, arrived_at

    def may_start(self, turns: Collection["AdmissionControl"], arrived_at: float, now: float) -> bool:
        """Whether to go live at a keyframe. `turns` are all the actor's."""
        if self.deferred_at is None:
            return now - arrived_at < self.late_s
        if now - arrived_at > self.late_s / 2 or arrived_at - self.deferred_at < _LEAST_BREAK_S:
            return False
        self._asked_at, used_s = now, self.share.used_s
        live = [each for each in turns if each.live]
        # Room is kept for those who have had less, until their next keyframes.
        ahead = [
            each
            for each in turns
            if not (each.live or each.floods or each is self)
            and now - each._asked_at < _LONGEST_GOP_S
            and (each.share.used_s < used_s or self.floods)
        ]
        if sum(each.load for each in [self, *live, *ahead]) <= _BUDGET:
            return True
        promised = ahead + [each for each in live if now <= each.first_until]
        if self.floods or (promised and sum(each.load for each in [self, *promised]) > _BUDGET):
            return False
        return not live or any(each.share.used_s >= used_s for each in live)


class LogClock:
    """The time by the log's clock, which need not agree with this machine's."""

    def __init__(self, behind_s: float) -> None:
        """With a first guess at how far it is behind."""
        self._behind_s = behind_s
        self._empty_at: float | None = None

    def now(self, local_time: float) -> float:
        return local_time - self._behind_s

    def forget_emptiness(self) -> None:
        """Other partitions are about to be read, with records of any age."""
        self._empty_at = None

    def observe(self, asked_at: float, answered_at: float, newest_arrival: float | None) -> None:
        """A record arrives before it is read, and after a read that found nothing was asked for."""
        if newest_arrival is not None:
            if self._empty_at is not None:
                self._behind_s = max(self._behind_s, self._empty_at - newest_arrival)
            self._behind_s = min(self._behind_s, answered_at - newest_arrival)
        self._empty_at = asked_at if newest_arrival is None else None
