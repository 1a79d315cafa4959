"""The `thing/product/SN/osd` messages of DJI's Cloud API."""

import json
import re
from typing import Any, Literal

from skysweep.footage.telemetry.cameras import dji_payload_name, known_optics
from skysweep.footage.telemetry.plausible import RTK_ERROR_M, fix, within_ranges
from skysweep.geo.pose import Pose

MAX_MESSAGE_BYTES = 2**18

Lens = Literal["wide", "zoom", "thermal"]

_PAYLOAD_INDEX = re.compile(r"(\d{1,5})-\d{1,3}-(\d{1,3})")
_CONVERGED, _RTK_QUALITY = 2, 10


def pose_from_osd(payload: bytes, time_s: float, lens: Lens | None = None) -> Pose | None:
    """The aircraft's pose; None for a controller's or dock's message, and for one that cannot be read.

    The message does not name the lens that is streamed. Without `lens` it is taken to be the wide one,
    unless the zoom camera's region fills the live view.
    """
    try:
        message = json.loads(payload) if len(payload) <= MAX_MESSAGE_BYTES else None
    except (ValueError, RecursionError):
        return None
    data = _object(_object(message).get("data"))
    index, gimbal = _main_gimbal(data)
    if "latitude" not in data or ("attitude_head" not in data and not gimbal):
        return None
    state = _object(data.get("position_state"))
    has_rtk = _number(state, "is_fixed") == _CONVERGED and bool(_number(state, "rtk_number"))
    altitude_m = _number(data, "height")  # Without RTK this comes from air pressure.
    ranged = _number(gimbal, "measure_target_error_state") == 0
    latitude, longitude = fix(_number(data, "latitude"), _number(data, "longitude"))
    pose = Pose(
        time_s,
        latitude,
        longitude,
        _number(data, "elevation"),
        _number(gimbal, "gimbal_yaw"),
        _number(gimbal, "gimbal_pitch"),
        _number(gimbal, "gimbal_roll"),
        _focal_35mm(data, index, lens) if index else None,
        ellipsoid_m=altitude_m if has_rtk else None,
        stated_altitude_m=None if has_rtk else altitude_m,
        ground_sea_level_m=_number(gimbal, "measure_target_altitude") if ranged else None,
        aircraft_yaw_deg=_number(data, "attitude_head"),
        gps_error_m=RTK_ERROR_M if has_rtk and _number(state, "quality") == _RTK_QUALITY else None,
    )
    return within_ranges(pose)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _number(fields: dict[str, Any], name: str) -> float | None:
    value = fields.get(name)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e9 else None


def _by_index(entries: object) -> dict[str, dict[str, Any]]:
    listed = map(_object, entries if isinstance(entries, list) else [])
    return {str(entry.get("payload_index")): entry for entry in listed}


def _main_gimbal(data: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The payload on the lowest-numbered mount that has a gimbal."""
    gimbals = [
        (int(match[2]), index, fields)
        for index, fields in (_by_index(data.get("payloads")) | data).items()
        if (match := _PAYLOAD_INDEX.fullmatch(index)) and "gimbal_pitch" in _object(fields)
    ]
    return min(gimbals, key=lambda each: each[0])[1:] if gimbals else (None, {})


def _focal_35mm(data: dict[str, Any], index: str, lens: Lens | None) -> float | None:
    camera = _by_index(data.get("cameras")).get(index, {})
    if lens is None:
        region = _object(camera.get("liveview_world_region"))
        share = (_number(region, "right") or 0) - (_number(region, "left") or 0)
        lens = "zoom" if 0.9 < share < 1.1 else "wide"
    name = dji_payload_name(int(index.partition("-")[0]))
    optics = known_optics(f"{name} thermal" if lens == "thermal" else name) if name else None
    zoom = 1 if lens == "wide" else _number(camera, "zoom_factor" if lens == "zoom" else "ir_zoom_factor")
    if optics is None or optics.focal_35mm is None or zoom is None:
        return None
    if lens == "thermal":  # DJI counts zoom against the wide lens, so the thermal lens starts at 2.
        zoom = max(zoom / 2, 1)
    return optics.focal_35mm * zoom
