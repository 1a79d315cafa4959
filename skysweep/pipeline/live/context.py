"""What all the work of one consumer shares, and its pending changes to drones' records."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.files import printable
from skysweep.core.redis_client import StoreError
from skysweep.footage.transport.log import PacketLog
from skysweep.footage.transport.messages import MAX_NAME_LENGTH, Recording
from skysweep.geo.pose import Pose
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.leases import Leases
from skysweep.search.incidents.drone import Drone
from skysweep.search.store.editions import NotAnalysed
from skysweep.search.store.stats import Stats
from skysweep.search.store.store import Store
from skysweep.search.tracking.merger import Merger

_ROUTINE_UPDATE_S = 1.0

logger = logging.getLogger(__name__)


@dataclass
class DroneUpdate:
    """What has happened to a drone apart from its looks, gathered so that a flood costs one write."""

    heard: bool = False
    ended: bool = False
    deferred: bool = False
    errors: int = 0
    last_error: str | None = None
    gap_s: float = 0.0
    holes: dict[str, list[NotAnalysed]] = field(default_factory=lambda: defaultdict(list))
    """By the id of their recording."""
    moved: tuple[float, Pose] | None = None
    """A Unix time, and the drone's pose then."""
    since: float = field(default_factory=time.monotonic)

    @property
    def is_due(self) -> bool:
        is_routine = not (self.ended or self.deferred or self.errors or self.gap_s)
        return not is_routine or time.monotonic() - self.since > _ROUTINE_UPDATE_S

    def apply(self, drone: Drone) -> None:
        if self.heard or (not drone.heard_at and self.errors):
            drone.hear()
        if self.moved:
            drone.moved_at = self.moved[0]
            drone.move(self.moved[1])
        drone.ended |= self.ended
        drone.gap_s += self.gap_s
        drone.errors, drone.last_error = drone.errors + self.errors, self.last_error or drone.last_error


class ConsumerContext:
    def __init__(self, log: PacketLog, store: Store, models: Models, leases: Leases) -> None:
        self.log, self.store, self.models, self.leases = log, store, models, leases
        self.merger, self.stats = Merger(store, models.settings.search), Stats()
        self.updates: dict[str, DroneUpdate] = defaultdict(DroneUpdate)

    @contextmanager
    def catching_errors(self, drone: str, recording: Recording | None = None) -> Iterator[None]:
        """Count a failure against the drone and go on. A service's failure is raised."""
        try:
            yield
        except (ServiceError, StoreError):
            raise
        except InputError as error:
            self.report(drone, str(error), recording)
        except Exception as error:  # Whatever one drone sends, the others must go on.
            logger.exception("a message could not be handled", extra={"drone": drone})
            self.report(drone, f"a message could not be handled: {error!r:.200}", recording)

    def report(self, drone: str, problem: str, recording: Recording | None = None) -> None:
        """A problem with a file is also listed as a hole. One with a live link is too common for that."""
        update = self.updates[printable(drone)[:MAX_NAME_LENGTH] or "unknown"]
        update.errors, update.last_error = update.errors + 1, printable(problem)
        if recording and recording.edition:
            update.holes[recording.id].append(NotAnalysed(drone, recording.source, update.last_error))

    def report_hole(self, recording_id: str, hole: NotAnalysed) -> None:
        self.report(hole.drone, hole.reason)
        self.updates[hole.drone].holes[recording_id].append(hole)

    def publish(self, drone: str) -> None:
        """Store the drone's update, and how much of its video waits."""
        update = self.updates.pop(drone, None) or DroneUpdate()
        for recording_id, holes in update.holes.items():
            self.store.editions.add_holes(recording_id, holes)
        self.store.backlog.update_drone(drone, update.apply)
        if update.errors:
            logger.warning(update.last_error, extra={"drone": drone, "errors": update.errors})
