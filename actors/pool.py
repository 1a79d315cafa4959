"""Numbered actors of one kind, and where each runs."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError

_RETRY_S = 20

logger = logging.getLogger("skysweep.actors")


@dataclass
class _Member:
    handle: Any
    pending: Any
    """The call to `report` that is under way."""
    started_at: float
    latest: Any = None
    """Its last report, or None while it is not running."""

    @classmethod
    def of(cls, handle: Any) -> "_Member":
        return cls(handle, handle.report.remote(), time.monotonic())


class Pool:
    """Each actor has `report` and `leave`. Ray restarts those that die, and queues those with no room."""

    def __init__(self, title: str, start: Callable[[int], Any]) -> None:
        self._title, self._start = title, start
        self._members: list[_Member] = []

    def __len__(self) -> int:
        return len(self._members)

    def resize(self, count: int) -> None:
        if count != len(self):
            logger.info("%s: %d, from %d", self._title, count, len(self))
        while len(self) > count:
            self._stop(self._members.pop())
        while len(self) < count:
            self._members.append(_Member.of(self._start(len(self))))

    def replace(self, index: int, start: Callable[[int], Any] | None = None, stuck: bool = False) -> None:
        self._stop(self._members[index], stuck)
        self._members[index] = _Member.of((start or self._start)(index))

    def reports(self) -> dict[int, Any]:
        """The latest report of each running actor, by its number. This never blocks."""
        for index, member in enumerate(self._members):
            if not ray.wait([member.pending], timeout=0)[0]:
                continue
            try:
                member.latest = ray.get(member.pending)
            except ActorDiedError as error:  # Ray has given up on it, as when its constructor fails.
                member.latest = None
                if time.monotonic() > member.started_at + _RETRY_S:
                    logger.error("%s: number %d is replaced: %s", self._title, index, error)
                    self.replace(index)
                continue
            except RayTaskError as error:
                member.latest = None
                logger.error("%s: number %d failed: %r", self._title, index, error.cause)
            except RayError:  # Ray is restarting the actor, which logs that itself.
                member.latest = None
            member.pending = member.handle.report.remote()
        return {index: each.latest for index, each in enumerate(self._members) if each.latest is not None}

    def _stop(self, member: _Member, stuck: bool = False) -> None:
        if stuck or member.latest is None:
            ray.kill(member.handle)
        else:
            member.handle.leave.remote()  # Ray ends it after that, since nothing else holds its handle.
