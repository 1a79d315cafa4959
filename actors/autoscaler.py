"""Keeps as many actors as the load calls for, spread over the nodes that there are."""

import logging
import math
import time
from collections import Counter
from functools import partial
from typing import Any

import ray

from skysweep.core.membership import read_token
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.settings import Settings, available_cores
from skysweep.search.store.leases import Actor
from skysweep.search.store.store import Store
from skysweep.server.cluster.scaling import ScalingPolicy

from .ingest import IngestActor
from .node_launcher import TRITON
from .pool import Pool
from .ray_internals import preferring
from .triton import TritonActor

_STUCK_S = 60

logger = logging.getLogger("skysweep.actors")


class Autoscaler:
    """An actor that fits on no node stays pending, which makes Ray's own autoscaler add a node."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(connect(settings))
        most = settings.ray.max_ingest_actors
        if settings.ray.address is None:
            most = min(most, available_cores())
        self._scaler = ScalingPolicy(settings.ray.ingest_actors, most)
        self._ingest = Pool("Ingest actors", self._start_ingest)
        self._tritons = Pool("Triton nodes wanted", self._start_triton)
        self._offered: set[str] = set()
        self._silent_since: dict[int, float] = {}
        self._problems: set[str] = set()
        self._working, self._started_at = 0, time.monotonic()

    def adjust(self) -> None:
        """Call this every second or so."""
        settings, nodes = self._settings, self._ingest.reports()
        self._spread(nodes)
        try:
            alive = self._store.leases.actors()
            self._replace_stuck(nodes.keys() - {actor.index for actor in alive})
            self._log_problems(alive)
            working = [actor for actor in alive if actor.working]
            self._working = 0 if self._store.leases.unowned_partitions() else len(working)
            busy, live = [actor.busy for actor in working], sum(actor.drones for actor in working)
            streams = max(live, sum(map(bool, self._store.backlog.waiting_s().values())))
            self._ingest.resize(self._scaler.update(time.monotonic(), busy, streams))
            if settings.models.triton_nodes:
                self._tritons.resize(math.ceil(len(self._ingest) / settings.ray.ingest_actors_per_triton))
                self._store.tritons.announce(list(self._tritons.reports().values()))
        except StoreError as error:
            logger.warning("The load is unknown: %s", type(error).__name__)
            self._silent_since.clear()

    def is_at_work(self) -> bool:
        """Whether every actor that has room has begun. One bad node holds the map up for only a minute."""
        enough = len(self._ingest) if time.monotonic() < self._started_at + _STUCK_S else 1
        return self._working >= min(enough, int(sum(_cores().values())))

    def _start_ingest(self, index: int, node: str | None = None) -> Any:
        # The first actors are spread out, so that some outlive the loss of a node. Further ones fill the
        # nodes in turn, so that whole nodes become idle and are given back as the load falls.
        strategy: Any = "SPREAD" if index < self._scaler.fewest else "DEFAULT"
        if node is not None:
            strategy = preferring(node)
        actor = ray.remote(max_restarts=-1, num_cpus=1, scheduling_strategy=strategy)(IngestActor)
        return actor.remote(self._settings, index)

    def _start_triton(self, index: int) -> Any:
        actor = ray.remote(max_restarts=-1, num_cpus=0, resources={TRITON: 1})(TritonActor)
        return actor.remote(self._settings, read_token(self._settings.ray), index)

    def _log_problems(self, alive: list[Actor]) -> None:
        """Repeat each new problem in the head's log, since the actors' own logs are on their nodes."""
        problems = {f"{actor.index} on {actor.host}: {actor.problem}" for actor in alive if actor.problem}
        for problem in problems - self._problems:
            logger.warning("Ingest actor %s", problem)
        self._problems = problems

    def _replace_stuck(self, silent: set[int]) -> None:
        """A silent actor has long since lost its drones, but it still holds a core."""
        now = time.monotonic()
        self._silent_since = {index: self._silent_since.get(index, now) for index in silent}
        for index in [index for index, since in self._silent_since.items() if now - since > _STUCK_S]:
            logger.error("Ingest actor %d has shown no sign of life, and is replaced", index)
            self._ingest.replace(index, stuck=True)

    def _spread(self, nodes: dict[int, str]) -> None:
        """Offer each new node one actor from a node that has several."""
        spread = {index: node for index, node in nodes.items() if index < self._scaler.fewest}
        if self._settings.ray.address is None or not spread or len(nodes) < len(self._ingest):
            return
        fullest, count = Counter(spread.values()).most_common(1)[0]
        if count > 1 and (empty := _cores().keys() - nodes.values() - self._offered):
            self._offered.add(target := empty.pop())
            index = max(index for index, node in spread.items() if node == fullest)
            logger.info("Ingest actor %d moves to a new node", index)
            self._ingest.replace(index, partial(self._start_ingest, node=target))


def _cores() -> dict[str, float]:
    """The cores for ingest on each node that has any."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return {n["NodeID"]: n["Resources"]["CPU"] for n in nodes if n["Alive"] and n["Resources"].get("CPU")}
