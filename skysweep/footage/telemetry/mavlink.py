"""MAVLink 1 and 2, with both gimbal protocols.

The layouts and the checksum are pymavlink's. Its parser is not used, because it builds an object for every
message, which is too slow for hours of log, and loses the messages behind a damaged length.
"""

import math
import re
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from skysweep.footage.telemetry.plausible import GPS_ERROR_M, RTK_ERROR_M, fix, within_ranges
from skysweep.geo.attitude import Angles, quaternion_to_angles, view_to_focal_35mm
from skysweep.geo.camera import SENSOR_WIDTH_35MM
from skysweep.geo.earth import wrap_deg
from skysweep.geo.pose import MAX_GAP_S, Pose

MARK_V1, MARK_V2 = 0xFE, 0xFD

_MARK = re.compile(b"[\xfd\xfe]")
_SLOW_MESSAGE_S = 10.0
_UNKNOWN_ALTITUDE = 2**31 - 1
_UNKNOWN_HEADING = 2**16 - 1
_POSITION = dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT

_Fields = dict[str, Any]


def _names(message: Any) -> list[str]:
    """A name for each value that the message's struct unpacks: `q0` to `q3` for the array `q`."""
    names: list[str] = []
    for name, count in zip(message.ordered_fieldnames, message.lengths, strict=True):
        names += [name] if count == 1 else [f"{name}{index}" for index in range(count)]
    return names


_WANTED_NAMES = {"ATTITUDE", "GLOBAL_POSITION_INT", "GPS_RAW_INT", "HOME_POSITION"}
_WANTED_NAMES |= {"GIMBAL_DEVICE_ATTITUDE_STATUS", "MOUNT_ORIENTATION", "MOUNT_STATUS"}
_WANTED_NAMES |= {"CAMERA_FOV_STATUS", "CAMERA_INFORMATION"}
WANTED = {
    number: (message.msgname, message.unpacker, _names(message))
    for number, message in dialect.mavlink_map.items()
    if message.msgname in _WANTED_NAMES
}


class MavlinkDecoder:
    """Follows the first aircraft that reports a position, and gives a pose for each report of it."""

    def __init__(self) -> None:
        self.rejected = 0
        """Counts the messages with a wrong checksum."""
        self._pending = b""
        self._aircraft: tuple[int, int] | None = None
        self._latest: dict[tuple[int, str], tuple[float, int, bytes]] = {}
        self._first_sender: dict[tuple[int, str], int] = {}

    def feed(self, data: bytes, time_s: float) -> list[Pose]:
        """The poses that `data`, a datagram or any piece of a stream, completes."""
        data, at, poses = self._pending + data, 0, []
        self._pending = b""
        while mark := _MARK.search(data, at):
            start, at = mark.start(), mark.end()
            end = start + 8 + data[at] if at + 1 < len(data) else len(data) + 1
            if data[start] == MARK_V2:
                end += 4
            if end > len(data):  # This is a cut-off message, or a stray byte with real messages behind it.
                self._pending = self._pending or data[start:]
            elif self.is_intact(frame := data[start:end]):
                at, self._pending = end, b""
                if (pose := self.take(frame, time_s)) is not None:
                    poses.append(pose)
            elif not self._pending and _number(frame) in WANTED:
                self.rejected += 1
        return poses

    @staticmethod
    def is_intact(frame: bytes) -> bool:
        """Whether a frame, without its signature, is a known message with the right checksum."""
        message = dialect.mavlink_map.get(_number(frame))
        if message is None:
            return False
        crc: int = dialect.x25crc(frame[1:-2] + bytes((message.crc_extra,))).crc
        return crc == frame[-2] | frame[-1] << 8

    def take(self, frame: bytes, time_s: float) -> Pose | None:
        """Remembers an intact frame, and gives a pose if it reports the aircraft's position."""
        if (number := _number(frame)) not in WANTED:
            return None
        if frame[0] == MARK_V2:
            system, component, payload = frame[5], frame[6], frame[10:-2]
        else:
            system, component, payload = frame[3], frame[4], frame[6:-2]
        name = WANTED[number][0]
        if number == _POSITION:
            self._aircraft = self._aircraft or (system, component)
            is_followed = self._aircraft == (system, component)
            return self._pose(_unpack(number, payload), time_s) if is_followed else None
        # Some gimbals send an ATTITUDE of their own.
        if name == "ATTITUDE" and component != (self._aircraft or (0, dialect.MAV_COMP_ID_AUTOPILOT1))[1]:
            return None
        # Only the first gimbal or camera is followed, or the angles would jump between two.
        if self._first_sender.setdefault((system, name), component) == component:
            self._latest[system, name] = time_s, number, payload
        return None

    def _recent(self, name: str, time_s: float, max_age_s: float = MAX_GAP_S) -> _Fields | None:
        latest = self._latest.get((self._aircraft[0], name)) if self._aircraft else None
        return _unpack(*latest[1:]) if latest and abs(time_s - latest[0]) <= max_age_s else None

    def _pose(self, position: _Fields, time_s: float) -> Pose:
        latitude, longitude = fix(position["lat"] / 1e7, position["lon"] / 1e7)
        sea_level_m, ellipsoid_m, error_m = position["alt"] / 1e3, None, None
        if gps := self._recent("GPS_RAW_INT", time_s, _SLOW_MESSAGE_S):
            if gps["fix_type"] < dialect.GPS_FIX_TYPE_2D_FIX:
                latitude = longitude = None
            if gps["alt_ellipsoid"]:
                ellipsoid_m = sea_level_m + (gps["alt_ellipsoid"] - gps["alt"]) / 1e3
            fixed = gps["fix_type"] == dialect.GPS_FIX_TYPE_RTK_FIXED
            if fixed or gps["h_acc"]:  # A receiver's own figure leaves out its slow drift.
                error_m = max(gps["h_acc"] / 1e3, RTK_ERROR_M if fixed else GPS_ERROR_M)
        heading = None if position["hdg"] == _UNKNOWN_HEADING else wrap_deg(position["hdg"] / 100)
        pitch = roll = None
        attitude = self._recent("ATTITUDE", time_s)
        if attitude and math.isfinite(attitude["yaw"] + attitude["pitch"] + attitude["roll"]):
            heading = wrap_deg(math.degrees(attitude["yaw"]))
            pitch, roll = math.degrees(attitude["pitch"]), math.degrees(attitude["roll"])
        home = self._recent("HOME_POSITION", time_s, math.inf)
        takeoff = fix(home["latitude"] / 1e7, home["longitude"] / 1e7) if home else (None, None)
        view = self._recent("CAMERA_FOV_STATUS", time_s)
        sees_ground = view and abs(view["alt_image"]) < _UNKNOWN_ALTITUDE and view["lat_image"]
        yaw_deg, pitch_deg, roll_deg = self._camera_angles(time_s, heading, view) or (None, None, None)
        pose = Pose(
            time_s,
            latitude,
            longitude,
            position["relative_alt"] / 1e3,
            None if yaw_deg is None else wrap_deg(yaw_deg),
            pitch_deg,
            roll_deg,
            self._focal_35mm(time_s),
            sea_level_m,
            ellipsoid_m,
            ground_sea_level_m=view["alt_image"] / 1e3 if view and sees_ground else None,
            aircraft_yaw_deg=heading,
            gps_error_m=error_m,
            takeoff_latitude=takeoff[0],
            takeoff_longitude=takeoff[1],
            aircraft_pitch_deg=pitch,
            aircraft_roll_deg=roll,
        )
        return within_ranges(pose)

    def _camera_angles(self, time_s: float, heading: float | None, view: _Fields | None) -> Angles | None:
        """Gimbals give pitch and roll from the horizon, and yaw from north or from the aircraft's heading."""
        nose = math.nan if heading is None else heading  # `within_ranges` makes NaN unknown.
        if (device := self._recent("GIMBAL_DEVICE_ATTITUDE_STATUS", time_s)) and (angles := _angles(device)):
            flags = device["flags"]
            from_north = flags & dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME or (
                flags & dialect.GIMBAL_DEVICE_FLAGS_YAW_LOCK
                and not flags & dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
            )
            return angles[0] + (0 if from_north else nose), angles[1], angles[2]
        if mount := self._recent("MOUNT_ORIENTATION", time_s):
            absolute = mount["yaw_absolute"]  # A sender that is older than this field leaves it 0.
            yaw = absolute if absolute and math.isfinite(absolute) else nose + mount["yaw"]
            return yaw, mount["pitch"], mount["roll"]
        if mount := self._recent("MOUNT_STATUS", time_s):
            return nose + mount["pointing_c"] / 100, mount["pointing_a"] / 100, mount["pointing_b"] / 100
        return _angles(view) if view else None

    def _focal_35mm(self, time_s: float) -> float | None:
        view = self._recent("CAMERA_FOV_STATUS", time_s, _SLOW_MESSAGE_S)
        if view and (focal_35mm := view_to_focal_35mm(view["hfov"])):
            return focal_35mm
        camera = self._recent("CAMERA_INFORMATION", time_s, math.inf)
        has_zoom = camera and camera["flags"] & dialect.CAMERA_CAP_FLAGS_HAS_BASIC_ZOOM
        if camera and camera["sensor_size_h"] > 0 and not has_zoom:
            return float(camera["focal_length"] / camera["sensor_size_h"] * SENSOR_WIDTH_35MM)
        return None


def _number(frame: bytes) -> int:
    return frame[7] | frame[8] << 8 | frame[9] << 16 if frame[0] == MARK_V2 else frame[5]


def _unpack(number: int, payload: bytes) -> _Fields:
    _, layout, names = WANTED[number]
    # MAVLink 2 leaves off trailing zeros.
    return dict(zip(names, layout.unpack_from(payload.ljust(layout.size, b"\0")), strict=False))


def _angles(fields: _Fields) -> Angles | None:
    return quaternion_to_angles(fields["q0"], fields["q1"], fields["q2"], fields["q3"])
