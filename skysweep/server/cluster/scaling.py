"""How many ingest actors the load calls for."""

import math
from collections import deque
from collections.abc import Collection

_TARGET = 0.7
"""The share of its time that an actor should work, which leaves room for a burst or a neighbour's death."""
_SATURATED = 0.9
_GROW_AFTER_S = 15
_SHRINK_AFTER_S = 300
"""This is longer than a battery swap, so that a drone's actor is still there when it takes off again."""


class ScalingPolicy:
    def __init__(self, fewest: int, most: int) -> None:
        self.fewest, self.most, self.count = fewest, most, fewest
        self._needs: deque[tuple[float, int]] = deque()

    def update(self, now_s: float, busy: Collection[float], streams: int) -> int:
        """`busy` has each working actor's share of time at work. A stream cannot be split between two."""
        need = math.ceil(sum(busy) / _TARGET)
        if busy and sum(busy) / len(busy) > _SATURATED:  # Saturation hides the true load, so double.
            need = 2 * len(busy)
        self._needs.append((now_s, max(min(need, streams, self.most), self.fewest)))
        while len(self._needs) > 1 and self._needs[1][0] <= now_s - _SHRINK_AFTER_S:
            self._needs.popleft()
        watched_s = now_s - self._needs[0][0]
        if watched_s >= _GROW_AFTER_S:
            self.count = max(self.count, min(n for at, n in self._needs if at >= now_s - _GROW_AFTER_S))
        if watched_s >= _SHRINK_AFTER_S:
            self.count = min(self.count, max(n for _, n in self._needs))
        return self.count
