"""The routes that list, add, pause and remove drones, and take their poses."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, Body, HTTPException
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from skysweep.core.errors import ConflictError, InputError, ServiceError
from skysweep.core.settings import Settings
from skysweep.footage.telemetry.cameras import choose_optics
from skysweep.footage.telemetry.dji_cloud import Lens
from skysweep.footage.telemetry.json_pose import JsonPose
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.log import LogWriter
from skysweep.footage.transport.messages import Name, PoseReport, encode
from skysweep.geo.optics import Optics
from skysweep.search.incidents.drone import Drone
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Operator, Publisher, Viewer
from skysweep.sources.registry import PUSH, Registry, Source, SourceStatus

MAX_POSES = 500

_MAX_AHEAD_S = 60

_Poses = Annotated[
    list[JsonPose],
    Field(min_length=1, max_length=MAX_POSES),
    BeforeValidator(lambda body: [body] if isinstance(body, dict) else body),
]


class NewDrone(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    id: Name
    video: str = PUSH
    """An rtsp://, rtmp://, srt:// or udp:// address, or `push`."""
    telemetry: str | None = None
    """A MAVLink udp:// or tcp:// address, or `dji`."""
    lens: Lens | None = None
    """With `dji`, the lens that is streamed."""
    camera: str | None = Field(None, max_length=200)
    focal_35mm: float | None = None
    mount_pitch_deg: float | None = None


class Links(SourceStatus):
    """A registered drone's addresses, without their secrets, and how they are doing."""

    video: str
    telemetry: str | None


class DroneEntry(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    id: str
    state: Literal["live", "silent", "ended", "waiting", "paused"]
    simulated: bool
    recording: str | None
    """The one last analysed."""
    silent_s: float
    last_frame: str | None
    """When the last frame analysed was captured."""
    latitude: float | None
    longitude: float | None
    height_m: float | None
    """Above take-off."""
    yaw_deg: float | None
    located: bool
    """Whether its last frame gave positions."""
    caveats: list[str]
    footprint: list[tuple[float, float]]
    trail: list[tuple[float, float]]
    weather: dict[str, float]
    frames_analysed: int
    gap_s: float
    """Video that was lost or could not be decoded: that ground was not searched."""
    video_time_s: float | None
    """Of the last frame analysed, in `recording`."""
    lag_s: float
    """From the packet log to the map, for its last live look."""
    deferred_s: float
    """Video that waits in the log to be analysed: that ground is not searched yet."""
    errors: int
    last_error: str | None
    source: Links | None
    """Null unless it is registered."""


class AddedDrone(DroneEntry):
    addresses: dict[str, str]
    """Those of `rtmp`, `srt` and `dji_pilot` that it has. They hold its key."""


class Accepted(BaseModel):
    accepted: int


class _PoseWriter:
    """Shares one log writer among all requests. It opens when first needed, and again after a failure."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._writer: LogWriter | None = None

    def post(self, report: PoseReport) -> None:
        with self._lock:
            writer = self._writer = self._writer or open_log(self._settings).writer()
            try:
                writer.append(report.drone, encode(report))
            except ServiceError:
                self._writer = None
                writer.close()
                raise


def router(store: Store, settings: Settings) -> APIRouter:
    """A drone's id may hold a slash, so the routes take it as a `path` parameter."""
    routes = APIRouter(prefix="/api/v1/drones")
    registry, pose_writer = Registry(store), _PoseWriter(settings)

    def entry(drone: str) -> DroneEntry:
        return _entry(store.drone(drone), registry.sources()[drone], registry.statuses().get(drone))

    @routes.get("")
    def drones(_: Viewer) -> list[DroneEntry]:
        """Every drone that is registered or has been heard from."""
        sources, statuses = registry.sources(), registry.statuses()
        records = {name: Drone(id=name) for name in sources} | {each.id: each for each in store.drones()}
        return [_entry(records[name], sources.get(name), statuses.get(name)) for name in sorted(records)]

    @routes.post("", status_code=201)
    def add(_: Operator, new: NewDrone) -> AddedDrone:
        """Register a drone. The reply's `addresses` hold its key."""
        optics = choose_optics(new.camera, new.focal_35mm, new.mount_pitch_deg) or Optics()
        source = Source(id=new.id, video=new.video, telemetry=new.telemetry, lens=new.lens, optics=optics)
        source.check(settings.sources.address)
        registry.add(source)
        return AddedDrone(**dict(entry(source.id)), addresses=source.access_addresses(settings.sources))

    @routes.get("/{drone:path}/addresses")
    def addresses(_: Operator, drone: str) -> dict[str, str]:
        """Where the drone's controller pushes video and signs in. They hold its key."""
        with _registered(drone):
            return registry.sources()[drone].access_addresses(settings.sources)

    @routes.post("/{drone:path}/pause")
    def pause(_: Operator, drone: str) -> DroneEntry:
        """Stop taking the drone's video and poses."""
        with _registered(drone):
            registry.set_paused(drone, True)
            return entry(drone)

    @routes.post("/{drone:path}/resume")
    def resume(_: Operator, drone: str) -> DroneEntry:
        """Take them again."""
        with _registered(drone):
            registry.set_paused(drone, False)
            return entry(drone)

    @routes.delete("/{drone:path}", status_code=204)
    def remove(_: Operator, drone: str) -> None:
        """Stop the drone's links and revoke its key. What it found and searched stays."""
        with _registered(drone):
            registry.remove(drone)

    @routes.post("/{drone:path}/poses", status_code=202)
    def poses(_: Publisher, drone: Name, poses: Annotated[_Poses, Body()]) -> Accepted:
        """A pose, or a list of them, for the drone's live video. The drone need not be registered."""
        received_at = time.time()
        if (source := registry.sources().get(drone)) is not None and source.paused:
            raise ConflictError(f"drone {drone} is paused")
        timed = [pose.to_pose(received_at) for pose in poses]
        if (ahead_s := max(pose.time_s for pose in timed) - received_at) > _MAX_AHEAD_S:
            raise InputError(
                f"a pose's time is {ahead_s:.0f} s in the future: set the sender's clock, or leave it out"
            )
        pose_writer.post(PoseReport(drone=drone, poses=timed))
        return Accepted(accepted=len(poses))

    return routes


@contextmanager
def _registered(drone: str) -> Iterator[None]:
    try:
        yield
    except KeyError:
        raise HTTPException(404, f"no drone {drone} is registered") from None


def _entry(record: Drone, source: Source | None, status: SourceStatus | None) -> DroneEntry:
    shown = record.to_json()
    if source is None:
        return DroneEntry(**shown, source=None)
    if not record.heard_at:
        shown |= {"state": "waiting", "silent_s": 0.0}
    links = {**source.describe(), **(status or SourceStatus()).model_dump()}
    return DroneEntry.model_validate({**shown, "state": source.state(shown["state"]), "source": links})
