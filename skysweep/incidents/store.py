"""Reads an operation from Redis, and queues writes to it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from redis import Redis
from redis.client import Pipeline

from skysweep.errors import ServiceError
from skysweep.geo.earth import Position
from skysweep.incidents import keys
from skysweep.incidents.drone import Drone
from skysweep.incidents.incident import Incident
from skysweep.incidents.merging import Merge
from skysweep.incidents.records import encode
from skysweep.incidents.track import MOVING_AT_FIRST

_KEPT_EVENTS = 10_000


class Store:
    """The incidents, pictures and drones of one operation."""

    def __init__(self, redis: Redis) -> None:
        self.redis: Any = redis  # redis-py types each reply as possibly awaitable.

    def check_format(self) -> None:
        """Mark an empty store with the format version, and refuse one that a later release wrote."""
        self.redis.set(keys.FORMAT, keys.FORMAT_VERSION, nx=True)
        if (version := int(self.redis.get(keys.FORMAT))) != keys.FORMAT_VERSION:
            raise ServiceError(
                f"the stored operation has format version {version}, and this Skysweep reads "
                f"{keys.FORMAT_VERSION}: upgrade Skysweep"
            )

    def silent_actors(self, count: int) -> int:
        """How many of the ingest actors have shown no sign of life lately."""
        return count - int(self.redis.exists(*map(keys.heartbeat, range(count))))

    def incidents(self, ids: Sequence[int] | None = None) -> list[Incident]:
        """Those with the given ids, or all."""
        if ids is None:
            records = self.redis.hvals(keys.INCIDENTS)
        else:
            records = self.redis.hmget(keys.INCIDENTS, ids) if ids else []
        return [Incident.decode(record) for record in records if record is not None]

    def incidents_near(self, centre: Position, radius_m: float, moving_radius_m: float = 0) -> list[Incident]:
        """By the geo-index, oldest first. People on the move are taken from the wider circle too."""
        with self.redis.pipeline(transaction=False) as pipe:
            for key, reach_m in (keys.GEO, radius_m), (keys.GEO_MOVING, max(moving_radius_m, radius_m)):
                pipe.geosearch(
                    key, longitude=centre.longitude, latitude=centre.latitude, radius=reach_m, unit="m"
                )
            return self.incidents(sorted({int(each) for found in pipe.execute() for each in found}))

    def picture(self, incident: int) -> bytes | None:
        """The JPEG of its strongest sighting."""
        found = self.incidents([incident])
        run = found[0].best_run if found else None
        picture: bytes | None = self.redis.hget(keys.PICTURES, run.key) if run else None
        return picture

    def drones(self) -> list[Drone]:
        return sorted(map(Drone.model_validate_json, self.redis.hvals(keys.DRONES)), key=lambda each: each.id)

    def drone(self, drone: str) -> Drone:
        """The drone's record, or a blank one."""
        record = self.redis.hget(keys.DRONES, drone)
        return Drone.model_validate_json(record) if record else Drone(id=drone)

    def update_drone(self, drone: str, change: Callable[[Drone], None]) -> None:
        """Needs no lock, since one actor handles all of a drone's messages."""
        record = self.drone(drone)
        change(record)
        with self.redis.pipeline() as pipe:
            queue_drone(pipe, record)
            pipe.execute()


def queue_merge(pipe: Pipeline, merge: Merge) -> None:
    """Add the writing of a look's incidents, pictures, index entries and events to a transaction."""
    for key, picture in merge.pictures.items():
        if picture is None:
            pipe.hdel(keys.PICTURES, key)
        else:
            pipe.hset(keys.PICTURES, mapping={key: picture})
    for incident in merge.changed.values():
        incident.revision += 1
        pipe.hset(keys.INCIDENTS, str(incident.id), encode(incident))
        tracks = [run.track for run in incident.runs if run.track]
        if incident.position is not None and tracks:  # A coarse position would match everyone near.
            entry = [incident.position.longitude, incident.position.latitude, incident.id]
            pipe.geoadd(keys.GEO, entry)
            if any(track.moving > MOVING_AT_FIRST + 0.05 for track in tracks):
                pipe.geoadd(keys.GEO_MOVING, entry)
            else:
                pipe.zrem(keys.GEO_MOVING, incident.id)
        queue_event(pipe, "incident", incident.to_feature())
    for gone, into in merge.merged.items():
        pipe.hdel(keys.INCIDENTS, str(gone))
        pipe.zrem(keys.GEO, gone)
        pipe.zrem(keys.GEO_MOVING, gone)
        queue_event(pipe, "merged", {"id": gone, "into": into})


def queue_drone(pipe: Pipeline, drone: Drone) -> None:
    """Add the writing of a drone and its event to a transaction."""
    pipe.hset(keys.DRONES, drone.id, drone.model_dump_json())
    queue_event(pipe, "drone", drone.to_json())


def queue_event(pipe: Pipeline, kind: str, content: dict[str, Any]) -> None:
    """Add an event for the API's listeners to a transaction."""
    pipe.xadd(keys.EVENTS, {"type": kind, "data": json.dumps(content, default=float)}, maxlen=_KEPT_EVENTS)
