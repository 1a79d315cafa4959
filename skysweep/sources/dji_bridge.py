"""Skysweep's side of DJI's Cloud API: it answers controllers, and passes on their aircraft's poses."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Annotated, Any, Literal

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import BaseModel, Field, ValidationError

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.dji_cloud import pose_from_osd
from skysweep.geo.pose import Pose
from skysweep.sources.mosquitto_server import Account, Mosquitto
from skysweep.sources.registry import DJI, Registry, Source
from skysweep.sources.spool import drone_digest

Serial = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
"""A serial number goes into topics and the broker's access list, so it may hold no wildcard or newline."""

_USER = "skysweep"
_SILENT_S = 10.0
# DJI's reference gives the status topic under `sys` on one page and under `thing` on another.
_TOPICS = ("sys/product/+/status", "thing/product/+/status", "thing/product/+/osd")

logger = logging.getLogger(__name__)


class _Device(BaseModel):
    sn: Serial


class _Devices(BaseModel):
    sub_devices: list[_Device] = []


class _Topology(BaseModel):
    method: Literal["update_topo"]
    tid: str | None = None
    bid: str | None = None
    data: _Devices


class DjiBridge:
    """A topic names a device, not an account, so each account may write only its own devices' topics."""

    def __init__(self, broker: Mosquitto, registry: Registry, on_pose: Callable[[str, Pose], None]) -> None:
        self._broker, self._registry, self._on_pose = broker, registry, on_pose
        self._password = secrets.token_hex(24)
        self._lock = threading.Lock()
        self._sources: list[Source] = []
        self._posed_at: dict[str, float] = {}
        self._refusals: dict[str, str] = {}
        self._client = Client(CallbackAPIVersion.VERSION2, f"{_USER}-{secrets.token_hex(6)}")
        self._client.username_pw_set(_USER, self._password)
        self._client.reconnect_delay_set(1, 2)
        self._client.on_connect = lambda client, *_: client.subscribe([(topic, 1) for topic in _TOPICS])
        self._client.on_message = self._receive
        # An error in a callback would otherwise end the client's thread.
        self._client.suppress_exceptions = True
        self._client.enable_logger(logger)
        self.refresh()
        self._client.connect_async(broker.host, broker.port)
        self._client.loop_start()

    def refresh(self) -> None:
        """Bring the broker's accounts into line with the registry."""
        with self._lock:
            self._sources = [each for each in self._registry.sources().values() if each.telemetry == DJI]
            ours = Account(self._password, _TOPICS, ("sys/product/+/status_reply",))
            drones = {drone_digest(each.id): _account(each) for each in self._sources}
            self._broker.serve({_USER: ours, **drones})

    def sign_in(self, source: Source, controller: str, aircraft: str | None) -> dict[str, str]:
        """Give a drone these devices, and return the parameters of Pilot 2's `thing` module."""
        if controller == source.controller_serial:
            aircraft = aircraft or source.aircraft_serial
        self._bind(source.id, controller, aircraft)
        host = f"tcp://{self._broker.host}:{self._broker.port}"
        return {"host": host, "username": drone_digest(source.id), "password": source.key}

    def problem(self, source: Source) -> str | None:
        """Why the drone's poses are not coming, or None while they are."""
        if time.monotonic() - self._posed_at.get(source.key, -_SILENT_S) < _SILENT_S:
            return None
        if source.controller_serial is None:
            return "no controller has opened the DJI Pilot page"
        return self._refusals.get(source.key, "no position is coming from the aircraft")

    def stop(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _bind(self, drone: str, controller: str, aircraft: str | None) -> None:
        self._registry.set_serials(drone, controller, aircraft)
        self.refresh()

    def _receive(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        _, _, serial, kind = message.topic.split("/")
        payload = bytes(message.payload)
        for source in self._sources:
            try:
                if kind == "status" and serial == source.controller_serial:
                    self._update_topology(source, serial, payload)
                # A controller reports its own position too, under its own serial number.
                elif kind == "osd" and serial == source.aircraft_serial:
                    self._pass_on(source, payload)
            except InputError as error:
                self._refusals[source.key] = str(error)
            except Exception:  # One drone's bad message must not stop the other drones' poses.
                logger.exception("drone %s: a DJI message could not be handled", source.id)

    def _update_topology(self, source: Source, controller: str, payload: bytes) -> None:
        try:
            topology = _Topology.model_validate_json(payload)
        except ValidationError:
            raise InputError("the controller's status is not a valid update_topo message") from None
        self._bind(source.id, controller, next((each.sn for each in topology.data.sub_devices), None))
        self._refusals.pop(source.key, None)
        reply = topology.model_dump(exclude={"data"})
        reply |= {"timestamp": round(time.time() * 1000), "data": {"result": 0}}
        self._client.publish(f"sys/product/{controller}/status_reply", json.dumps(reply), qos=1)

    def _pass_on(self, source: Source, payload: bytes) -> None:
        if not source.paused and (pose := pose_from_osd(payload, time.time(), source.lens)) is not None:
            self._posed_at[source.key] = time.monotonic()
            self._on_pose(source.id, pose)


def _account(source: Source) -> Account:
    serials = filter(None, (source.controller_serial, source.aircraft_serial))
    topics = tuple(f"{root}/product/{serial}/#" for serial in serials for root in ("sys", "thing"))
    return Account(source.key, topics, topics)
