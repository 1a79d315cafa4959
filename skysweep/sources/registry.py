"""The drones that the server receives itself."""

import base64
import json
import secrets
from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from skysweep.core.errors import ConflictError, InputError, ServiceError
from skysweep.core.settings.sources import SourceSettings
from skysweep.footage.telemetry.dji_cloud import Lens
from skysweep.footage.transport.messages import Name
from skysweep.geo.optics import Optics
from skysweep.search.store.store import Store
from skysweep.sources.addresses import Address, parse_mavlink, parse_video

FORMAT_VERSION = 1
MAX_DRONES = 256
PUSH, DJI = "push", "dji"


def _new_key() -> str:
    """80 bits in letters and digits that survive being typed on a controller."""
    return base64.b32encode(secrets.token_bytes(10)).decode().lower()


class Source(BaseModel):
    """A registered drone. It holds credentials: only `describe` is fit to show."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    version: Literal[1] = 1
    id: Name
    video: str = Field(PUSH, repr=False)
    telemetry: str | None = None
    lens: Lens | None = None
    optics: Optics = Optics()
    key: str = Field(default_factory=_new_key, repr=False)
    paused: bool = False
    controller_serial: str | None = None
    aircraft_serial: str | None = None

    @property
    def video_address(self) -> Address | None:
        """Video that is pushed has no address."""
        return None if self.video == PUSH else parse_video(self.video)

    @property
    def mavlink_address(self) -> Address | None:
        return None if self.telemetry is None or self.telemetry == DJI else parse_mavlink(self.telemetry)

    @property
    def addresses(self) -> list[Address]:
        return [each for each in (self.video_address, self.mavlink_address) if each is not None]

    @property
    def push_path(self) -> str:
        """The path has two parts, because some controllers ask for an address and a stream key separately."""
        return f"live/{self.key}"

    def access_addresses(self, settings: SourceSettings) -> dict[str, str]:
        """What a pilot types into a controller, as `rtmp`, `srt` and `dji_pilot`. Each holds the key."""
        addresses, host = {}, settings.address
        if self.video == PUSH:
            addresses["rtmp"] = f"rtmp://{host}:{settings.rtmp_port}/{self.push_path}"
            addresses["srt"] = f"srt://{host}:{settings.srt_port}?streamid=publish:{self.push_path}"
        if self.telemetry == DJI:
            addresses["dji_pilot"] = f"http://{host}:{settings.pilot_port}/{self.key}"
        return addresses

    def check(self, interface: IPv4Address) -> None:
        """Raise `InputError` unless the server may use these addresses."""
        for address in self.addresses:
            address.require_within(interface)
        if self.lens is not None and self.telemetry != DJI:
            raise InputError("a lens is chosen only with the telemetry `dji`")

    def state(self, heard: str) -> str:
        """The drone's state, given that of its video. A registered drone's video never ends for good."""
        return "paused" if self.paused else "waiting" if heard == "ended" else heard

    def describe(self) -> dict[str, str | None]:
        mavlink = self.mavlink_address
        return {
            "video": str(self.video_address or PUSH),
            "telemetry": str(mavlink) if mavlink else self.telemetry,
        }


class SourceStatus(BaseModel):
    """How a registered drone's links are doing. A problem of None means that data flows."""

    started: bool = False
    error: str | None = None
    """Why the drone cannot be started."""
    video_problem: str | None = None
    telemetry_problem: str | None = None
    spooled_mb: float = 0.0
    dropped_messages: int = 0


class Registry:
    def __init__(self, store: Store) -> None:
        self._stored = store.sources

    def sources(self) -> dict[str, Source]:
        records = list(map(json.loads, self._stored.all()))
        for record in records:
            if record.get("version") != FORMAT_VERSION:
                raise ServiceError(
                    f"the registered drones have format version {record.get('version')}, and this Skysweep "
                    f"reads {FORMAT_VERSION}: upgrade Skysweep"
                )
        return {record["id"]: Source(**record) for record in records}

    def holder_of(self, key: str) -> Source | None:
        """The drone with this key, typed in either case."""
        offered = key.lower().encode(errors="replace")
        return next(
            (s for s in self.sources().values() if secrets.compare_digest(offered, s.key.encode())), None
        )

    def add(self, source: Source) -> None:
        def insert(sources: dict[str, Source]) -> None:
            if source.id in sources:
                raise ConflictError(f"there is a drone {source.id} already: remove it first")
            if len(sources) >= MAX_DRONES:
                raise ConflictError(f"{MAX_DRONES} drones are registered, which is the limit")
            ports = [port for each in [source, *sources.values()] for port in _udp_ports(each)]
            if shared := [port for port in _udp_ports(source) if ports.count(port) > 1]:
                raise ConflictError(f"UDP port {shared[0][1]} is taken: each link needs a port of its own")
            sources[source.id] = source

        self._change(insert)

    def set_paused(self, drone: str, paused: bool) -> None:
        """Raises `KeyError` for a drone that is not registered, as `remove` and `set_serials` do."""
        self._change(
            lambda sources: sources.update({drone: sources[drone].model_copy(update={"paused": paused})})
        )

    def remove(self, drone: str) -> None:
        self._change(lambda sources: sources.pop(drone))

    def set_serials(self, drone: str, controller: str, aircraft: str | None) -> None:
        """Say which DJI devices speak for a drone. No other drone may have them."""

        def bind(sources: dict[str, Source]) -> None:
            for other in sources.values():
                taken = {other.controller_serial, other.aircraft_serial} & {controller, aircraft} - {None}
                if other.id != drone and taken:
                    raise ConflictError(f"the device {taken.pop()} is signed in as drone {other.id}")
            serials = {"controller_serial": controller, "aircraft_serial": aircraft}
            sources[drone] = sources[drone].model_copy(update=serials)

        self._change(bind)

    def statuses(self) -> dict[str, SourceStatus]:
        """There are none unless the service that runs the sources has reported lately."""
        reported = json.loads(self._stored.status() or "{}")
        return {drone: SourceStatus(**each) for drone, each in reported.items()}

    def report(self, statuses: dict[str, SourceStatus]) -> None:
        self._stored.set_status(json.dumps({drone: each.model_dump() for drone, each in statuses.items()}))

    def _change(self, change: Callable[[dict[str, Source]], object]) -> None:
        def plan() -> dict[str, str | None]:
            change(after := dict(before := self.sources()))
            changed = {id: each.model_dump_json() for id, each in after.items() if each != before.get(id)}
            return {**dict.fromkeys(before.keys() - after.keys()), **changed}

        self._stored.change(plan)


def _udp_ports(source: Source) -> list[tuple[str, int]]:
    """Multicast groups may share a port."""
    return [
        (each.host if each.is_multicast else "", each.port)
        for each in source.addresses
        if each.scheme == "udp"
    ]
