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
    question: Any
    hired_at: float
    answer: Any = None


class Pool:
    """Each actor has `report` and `leave`. Ray restarts the dead, and holds back those with no room."""

    def __init__(self, title: str, start: Callable[[int], Any]) -> None:
        self._title, self._start = title, start
        self._members: list[_Member] = []

    def __len__(self) -> int:
        return len(self._members)

    def resize(self, count: int) -> None:
        if count != len(self):
            logger.info("%s: %d, from %d", self._title, count, len(self))
        while len(self) > count:
            self._dismiss(self._members.pop())
        while len(self) < count:
            self._members.append(self._hire(self._start(len(self))))

    def replace(self, index: int, start: Callable[[int], Any] | None = None, stuck: bool = False) -> None:
        self._dismiss(self._members[index], stuck)
        self._members[index] = self._hire((start or self._start)(index))

    def reports(self) -> dict[int, Any]:
        """The latest of each actor that runs. It never waits for one."""
        for index, member in enumerate(self._members):
            if not ray.wait([member.question], timeout=0)[0]:
                continue
            try:
                member.answer = ray.get(member.question)
            except ActorDiedError as error:  # Ray has given up on it, as when its constructor fails.
                member.answer = None
                if time.monotonic() > member.hired_at + _RETRY_S:
                    logger.error("%s: number %d is replaced: %s", self._title, index, error)
                    self.replace(index)
                continue
            except RayTaskError as error:
                member.answer = None
                logger.error("%s: number %d failed: %r", self._title, index, error.cause)
            except RayError:  # It is being started again, and says so itself.
                member.answer = None
            member.question = member.handle.report.remote()
        return {index: each.answer for index, each in enumerate(self._members) if each.answer is not None}

    def _hire(self, handle: Any) -> _Member:
        return _Member(handle, handle.report.remote(), time.monotonic())

    def _dismiss(self, member: _Member, stuck: bool = False) -> None:
        if stuck or member.answer is None:
            ray.kill(member.handle)
        else:
            member.handle.leave.remote()  # Ray ends it after that, since nothing else holds its handle.
