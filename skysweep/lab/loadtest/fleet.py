"""Flies the footage as many drones at once, in real time, into the packet log."""

import itertools
import math
import random
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from skysweep.footage.transport.log import LogWriter, partition_of
from skysweep.footage.transport.messages import encode
from skysweep.lab.loadtest.footage import LoadFootage
from skysweep.lab.loadtest.laps import Plot

_WRITERS = 8
"""With this many writers, one slow write to disk holds up only a few drones."""
_GOLDEN = (math.sqrt(5) - 1) / 2
"""Multiples of this spread any number of take-offs evenly over a second."""
_LATE_S = 0.5


class LinkQuality(NamedTuple):
    """What goes wrong between the drones and the log."""

    loss: float = 0.0
    """The share of messages that never arrive."""
    delay_s: float = 0.0
    """Each message takes from half to one and a half times this, and they stay in order."""
    skew_s: float = 0.0
    """Each drone's clock is wrong by up to this much, either way."""


@dataclass
class SimulatedDrone:
    """One simulated drone, and what it has sent. Times are by this machine's clock."""

    id: str
    skew_s: float
    takes_off_at: float
    plots: list[Plot] = field(default_factory=list)
    """The plots that it has flown to their end."""
    lap_started_at: float = 0.0
    """This one time is by the drone's own clock."""
    sent: int = 0
    lost: int = 0
    sent_late: int = 0
    """Messages that reached the log over `_LATE_S` after they were due."""
    landed: threading.Event = field(default_factory=threading.Event)


class Fleet:
    """A context manager. Each drone is a thread that sleeps until its next chunk is due."""

    def __init__(
        self, footage: LoadFootage, open_writer: Callable[[], LogWriter], first_row: int = 0
    ) -> None:
        self.flyers: list[SimulatedDrone] = []
        self.failure: Exception | None = None
        """The error that stopped a drone from writing to the log, if one did."""
        self._footage, self._first_row, self._run = footage, first_row, secrets.token_hex(3)
        self._writers = [(threading.Lock(), open_writer()) for _ in range(_WRITERS)]
        self._landing, self._stop = threading.Event(), threading.Event()

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for lock, writer in self._writers:
            with lock:
                writer.close()

    def add(self, count: int, link: LinkQuality, laps: int | None = None) -> list[SimulatedDrone]:
        """Send up more drones, spread over a lap so that neither keyframes nor people come all at once."""
        now, first = time.time(), len(self.flyers)
        for column in range(first, first + count):
            chance = random.Random(column)
            whole_s = math.floor((column - first) / count * min(self._footage.duration_s, 20))
            takes_off_at = math.ceil(now) + whole_s + column * _GOLDEN % 1
            flyer = SimulatedDrone(
                f"load-{self._run}-{column}", chance.uniform(-1, 1) * link.skew_s, takes_off_at
            )
            self.flyers.append(flyer)
            threading.Thread(target=self._fly, args=(flyer, column, link, chance, laps), daemon=True).start()
        return self.flyers[first:]

    def land(self) -> None:
        """Each drone finishes its lap, so that everyone on its plot could have been found."""
        self._landing.set()

    def _fly(
        self, flyer: SimulatedDrone, column: int, link: LinkQuality, chance: random.Random, laps: int | None
    ) -> None:
        try:
            for lap in itertools.islice(itertools.count(), laps):
                plot = Plot(self._footage, self._run, column, self._first_row + lap)
                started_at = flyer.takes_off_at + lap * self._footage.duration_s
                flyer.lap_started_at = started_at + flyer.skew_s
                for ready_s, chunk in plot.chunks(flyer.id, flyer.lap_started_at):
                    due_at = started_at + ready_s + link.delay_s * chance.uniform(0.5, 1.5)
                    if self._stop.wait(due_at - time.time()):
                        return
                    if chance.random() < link.loss and not chunk.last:  # The test waits for the last chunk.
                        flyer.lost += 1
                        continue
                    self._send(flyer, encode(chunk))
                    flyer.sent_late += time.time() - due_at > _LATE_S + link.delay_s
                flyer.plots.append(plot)
                if self._landing.is_set():
                    return
        except Exception as error:  # The main thread sees `failure`, and ends the load test.
            self.failure = error
        finally:
            flyer.landed.set()

    def _send(self, flyer: SimulatedDrone, message: bytes) -> None:
        lock, writer = self._writers[partition_of(flyer.id) % _WRITERS]
        with lock:
            if not self._stop.is_set():
                writer.append(flyer.id, message)
                flyer.sent += 1
