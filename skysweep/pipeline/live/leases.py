"""Which ingest actor reads which partitions. All actors work out the same plan, so none is in charge."""

import os
import secrets
import socket
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from skysweep.core.errors import ServiceError
from skysweep.footage.transport.log import PARTITIONS
from skysweep.search.store.leases import LEASE_S, Actor
from skysweep.search.store.store import Store


def balance(before: Mapping[int, str], alive: Collection[str], drones: Mapping[int, int]) -> dict[int, str]:
    """An actor for each partition. One moves only if that evens out the `drones` that are sending."""
    after = {part: owner for part, owner in before.items() if owner in alive}
    active = {part: count for part, count in drones.items() if count}
    # Quiet partitions are spread too, since new drones will come to them.
    for weights in (active, {part: 1 for part in range(PARTITIONS) if part not in active}):
        loads = {one: sum(weights.get(p, 0) for p in after if after[p] == one) for one in sorted(alive)}
        while loads:
            least = min(loads, key=loads.__getitem__)
            free = [(weight, part) for part, weight in weights.items() if part not in after]
            gains = [
                (weight * (loads[after[part]] - loads[least] - weight), part)
                for part, weight in weights.items()
                if part in after
            ]
            gain, part = max(free or gains, default=(0, 0))
            if gain <= 0:
                break
            if part in after:
                loads[after[part]] -= weights[part]
            after[part] = least
            loads[least] += weights[part]
    return after


class Leases:
    """One actor's hold on its partitions."""

    def __init__(self, store: Store, index: int) -> None:
        self._store = store.leases
        self.actor = Actor(secrets.token_hex(6), index, socket.gethostname(), os.getpid())
        self._beat_at = time.monotonic()
        self._lapsed, self._writing = False, threading.Lock()
        self.crashes: Counter[str] = Counter()
        """As in the last `Census`."""

    @contextmanager
    def working_on(self, chunk: str) -> Iterator[None]:
        """If the actor dies in this block, the chunk so named is suspected."""
        self.actor.working_on = chunk
        try:
            if self.crashes:
                self.beat()
            yield
        finally:
            self.actor.working_on = ""

    def beat(self) -> None:
        """Show a sign of life. Another thread may call this."""
        started = time.monotonic()
        with self._writing:  # An older record must not overwrite the name of the chunk.
            self._store.report(self.actor)
        self._lapsed |= self.actor.working and time.monotonic() - self._beat_at > LEASE_S
        self._beat_at = started

    def check(self) -> None:
        """Raise `ServiceError` if others may have taken this actor's work."""
        if self._lapsed or time.monotonic() - self._beat_at > LEASE_S:
            raise ServiceError("its leases ran out")

    def join(self) -> None:
        """Offer to take partitions. Call this only when no work from before is in hand."""
        self.actor.working = True
        self.beat()
        self._lapsed = False

    def renew(self, drones: Mapping[int, int] | None = None) -> set[int]:
        """Its partitions, given how many drones send to each. Commit first: some may be handed on."""
        self.beat()
        working, active, self.crashes = self._store.census(drones or {})

        def moves(held: dict[int, str]) -> dict[int, str]:
            """An actor gives away only its own partitions and those of the dead."""
            return {
                part: owner
                for part, owner in balance(held, working, active).items()
                if owner != held[part] and (held[part] == self.actor.id or held[part] not in working)
            }

        return {part for part, owner in self._store.reassign(moves).items() if owner == self.actor.id}

    def leave(self) -> None:
        """Free its partitions at once."""
        self._store.remove(self.actor)
