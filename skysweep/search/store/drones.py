"""Each drone's last known state."""

import msgspec

from skysweep.search.incidents.drone import Drone
from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.events import queue_event
from skysweep.search.store.section import Batch

_DECODER = msgspec.json.Decoder(Drone)


def decode_drone(drone: str, record: bytes | None) -> Drone:
    return _DECODER.decode(record) if record else Drone(id=drone)


def queue_drone(batch: Batch, drone: Drone) -> None:
    batch.hset(keys.DRONES, drone.id, encode(drone))
    queue_event(batch, "drone", drone.to_json())
