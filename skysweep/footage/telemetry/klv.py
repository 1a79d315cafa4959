"""MISB ST 0601, the UAS Datalink Local Set."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from skysweep.footage.telemetry.plausible import fix
from skysweep.geo.attitude import compose, view_to_focal_35mm
from skysweep.geo.earth import wrap_deg
from skysweep.geo.pose import Pose

KEY = bytes.fromhex("060e2b34020b01010e01030101000000")
KEY_TAIL = KEY[8:]
"""Packets are found by this: FFmpeg can drop the key's first five bytes, and byte 8 is a version."""
MAX_PACKET_BYTES = 2**16

_STALE_S = 30.0
"""The standard lets a sender leave out an unchanged item for this long."""
_MAX_BURST_S = 2.0
_MAX_STAMP_S = 7e9
_STAMP, _TAIL_NUMBER, _SENSOR, _EXTENDED_ELLIPSOID = 2, 4, 11, 104


class _Item(NamedTuple):
    name: str
    size: int
    signed: bool
    scale: float
    offset: float = 0.0


def _signed(name: str, size: int, limit: float) -> _Item:
    return _Item(name, size, True, limit / (2 ** (8 * size - 1) - 1))


def _unsigned(name: str, size: int, low: float, high: float) -> _Item:
    return _Item(name, size, False, (high - low) / (2 ** (8 * size) - 1), low)


_ITEMS = {
    5: _unsigned("heading", 2, 0, 360),
    6: _signed("pitch", 2, 20),
    7: _signed("roll", 2, 50),
    13: _signed("latitude", 4, 90),
    14: _signed("longitude", 4, 180),
    15: _unsigned("sea_level", 2, -900, 19_000),
    16: _unsigned("view", 2, 0, 180),
    17: _unsigned("vertical_view", 2, 0, 180),
    18: _unsigned("azimuth", 4, 0, 360),
    19: _signed("elevation", 4, 180),
    20: _unsigned("sensor_roll", 4, 0, 360),
    25: _unsigned("centre_sea_level", 2, -900, 19_000),
    75: _unsigned("ellipsoid", 2, -900, 19_000),
    78: _unsigned("centre_ellipsoid", 2, -900, 19_000),
    90: _signed("full_pitch", 4, 90),
    91: _signed("full_roll", 4, 90),
}
_WANTED = {*_ITEMS, _STAMP, _TAIL_NUMBER, _SENSOR, _EXTENDED_ELLIPSOID}


class Reading(NamedTuple):
    pose: Pose
    taken_at: float | None
    """Unix time by the sender's clock."""


def checksum(data: bytes) -> int:
    """The checksum of a packet, given its bytes from the key up to the checksum's own value."""
    even = data + bytes(len(data) % 2)
    total: int = sum(struct.unpack(f">{len(even) // 2}H", even))
    return total & 0xFFFF


def _length(data: bytes, at: int) -> tuple[int, int]:
    """A BER length, and where its value starts."""
    if data[at] < 128:
        return data[at], at + 1
    start = at + 1 + (data[at] & 127)
    return int.from_bytes(data[at + 1 : start]), start


def _items(body: bytes) -> Iterator[tuple[int, bytes]]:
    at, end = 0, len(body) - 2
    while at < end:
        tag = body[at]
        while body[at] > 127 and at < end - 1:  # Skip a tag of several bytes, since no such item is wanted.
            at += 1
        size, at = body[at + 1], at + 2
        if size > 127:
            size, at = _length(body, at - 1)
        if tag in _WANTED:
            yield tag, body[at : at + size]
        at += size


class KlvDecoder:
    """Decodes one sender's packets, which may come in pieces of any size."""

    def __init__(self) -> None:
        self.rejected = 0
        """Counts the packets with a wrong checksum or length."""
        self.sensor: str | None = None
        self.tail_number: str | None = None
        self._pending = b""
        self._values: dict[str, tuple[float, float]] = {}

    def feed(self, data: bytes, time_s: float) -> list[Pose]:
        """The poses that `data` completes: the first at `time_s`, the rest after it by their own stamps."""
        readings = self.read(data, time_s)
        poses = []
        for pose, taken_at in readings:
            later_s = (taken_at or 0) - (readings[0].taken_at or 0)
            poses.append(pose._replace(time_s=time_s + later_s) if 0 < later_s < _MAX_BURST_S else pose)
        return poses

    def read(self, data: bytes, time_s: float) -> list[Reading]:
        """As `feed`, with each packet's own stamp, and every pose at `time_s`."""
        return [self._reading(body, time_s) for body in self._bodies(data)]

    def _bodies(self, data: bytes) -> Iterator[bytes]:
        data, at = self._pending + data, 0
        while (key := data.find(KEY_TAIL, at)) >= 0:
            after = key + len(KEY_TAIL)
            size, start = _length(data, after) if after < len(data) else (0, after + 1)
            end = start + size
            # A damaged length must not hold up the packets behind it.
            if end > len(data) and size <= MAX_PACKET_BYTES and data.find(KEY_TAIL, after) < 0:
                self._pending = data[max(key - 1, 0) :]
                return
            head = KEY[:7] + (data[key - 1 : key] or KEY[7:8])
            whole = size >= 4 and end <= len(data) and data[end - 4 : end - 2] == b"\x01\x02"
            if whole and checksum(head + data[key : end - 2]) == int.from_bytes(data[end - 2 : end]):
                yield data[start:end]
                at = end
            else:
                self.rejected += 1
                at = after
        self._pending = data[max(at, len(data) - len(KEY_TAIL)) :]

    def _reading(self, body: bytes, time_s: float) -> Reading:
        taken_at, fresh = None, dict[str, float]()
        for tag, value in _items(body):
            if (item := _ITEMS.get(tag)) is not None:
                name, size, signed, scale, offset = item
                number = int.from_bytes(value, signed=signed)
                # An empty item is unknown, and the lowest signed number is out of range.
                known = len(value) == size and number != -1 << 8 * size - 1
                fresh[name] = number * scale + offset if known else math.nan
            elif tag == _STAMP and len(value) == 8 and 0 < int.from_bytes(value) / 1e6 < _MAX_STAMP_S:
                taken_at = int.from_bytes(value) / 1e6
            elif tag == _EXTENDED_ELLIPSOID and 2 <= len(value) <= 8 and value[0] < 128:
                fresh["fine_ellipsoid"] = int.from_bytes(value) * 2.0 ** (17 - 8 * len(value)) - 900
            elif tag == _SENSOR:
                self.sensor = value.decode(errors="replace").strip("\0 ") or None
            elif tag == _TAIL_NUMBER:
                self.tail_number = value.decode(errors="replace").strip("\0 ") or None
        now_s = taken_at or time_s
        self._values.update({name: (now_s, value) for name, value in fresh.items()})
        values = {
            name: value
            for name, (seen_s, value) in self._values.items()
            if abs(now_s - seen_s) <= _STALE_S and not math.isnan(value)
        }
        return Reading(_pose(values, time_s), taken_at)


def _pose(values: dict[str, float], time_s: float) -> Pose:
    get = values.get
    heading, pitch, roll = get("heading"), get("full_pitch", get("pitch")), get("full_roll", get("roll"))
    azimuth, elevation, angles = get("azimuth"), get("elevation"), None
    if not (heading is None or pitch is None or roll is None or azimuth is None or elevation is None):
        angles = compose((heading, pitch, roll), (azimuth, elevation, get("sensor_roll", 0)))
    sea_level, ellipsoid = get("sea_level"), get("fine_ellipsoid", get("ellipsoid"))
    ground = get("centre_ellipsoid" if sea_level is None else "centre_sea_level")
    if ground is None and sea_level is not None and ellipsoid is not None and "centre_ellipsoid" in values:
        ground = values["centre_ellipsoid"] + sea_level - ellipsoid
    latitude, longitude = fix(get("latitude"), get("longitude"))
    yaw_deg, pitch_deg, roll_deg = angles or (None, None, None)
    return Pose(
        time_s,
        latitude,
        longitude,
        yaw_deg=yaw_deg,
        pitch_deg=pitch_deg,
        roll_deg=roll_deg,
        focal_35mm=view_to_focal_35mm(max(values["view"], get("vertical_view", 0)) if get("view") else None),
        sea_level_m=sea_level,
        ellipsoid_m=ellipsoid,
        ground_sea_level_m=None if ground == -900 else ground,  # Senders fill an unknown with zeros.
        aircraft_yaw_deg=None if heading is None else wrap_deg(heading),
        aircraft_pitch_deg=pitch,
        aircraft_roll_deg=roll,
    )
