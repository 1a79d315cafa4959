"""The names of everything that an operation keeps in Redis. docs/storage.md describes each."""

import itertools
import math

from skysweep.geo.earth import Position, position_to_cartesian
from skysweep.transport.messages import Recording

FORMAT_VERSION = 1

FORMAT = "skysweep:format"
INCIDENTS = "skysweep:incidents"
PICTURES = "skysweep:pictures"
GEO = "skysweep:geo"
GEO_MOVING = "skysweep:geo:moving"
LAST_ID = "skysweep:last-id"
DRONES = "skysweep:drones"
EVENTS = "skysweep:events"
OPERATION = "skysweep:operation"

_CELL_M = 1000.0


def looks(recording: Recording) -> str:
    return f"skysweep:looks:{recording.id}:{recording.drone}"


def followers(recording: Recording) -> str:
    return f"skysweep:followers:{recording.id}:{recording.drone}"


def heartbeat(actor: int) -> str:
    return f"skysweep:server:heartbeat:{actor}"


def cells(centre: Position, radius_m: float) -> list[str]:
    """Keys of the cubes that a circle touches. Circles that overlap share one; those far apart do not."""
    margin_m = radius_m * 1.01
    spans = [
        range(math.floor((axis_m - margin_m) / _CELL_M), math.floor((axis_m + margin_m) / _CELL_M) + 1)
        for axis_m in position_to_cartesian(centre)
    ]
    return [f"skysweep:cell:{x}:{y}:{z}" for x, y, z in itertools.product(*spans)]
