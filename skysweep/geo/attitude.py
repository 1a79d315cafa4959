"""Turns the makers' angles and fields of view into those of `Pose`."""

import math

from skysweep.geo.camera import SENSOR_WIDTH_35MM

Angles = tuple[float, float, float]
"""Yaw, pitch and roll in degrees, applied in that order to axes that point ahead, right and down."""
Quaternion = tuple[float, float, float, float]
"""w, x, y, z."""


def _to_quaternion(angles: Angles) -> Quaternion:
    yaw, pitch, roll = angles[0] * math.pi / 360, angles[1] * math.pi / 360, angles[2] * math.pi / 360
    cy, cp, cr = math.cos(yaw), math.cos(pitch), math.cos(roll)
    sy, sp, sr = math.sin(yaw), math.sin(pitch), math.sin(roll)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


def quaternion_to_angles(w: float, x: float, y: float, z: float) -> Angles | None:
    """Gives None for NaN or zeros, which mean unknown. Looking straight down, the whole turn is yaw."""
    norm = w * w + x * x + y * y + z * z
    if not 0.5 < norm < 2:
        return None
    sine = 2 * (w * y - z * x) / norm
    if abs(sine) > 1 - 1e-7:
        yaw = math.atan2(2 * (w * z - x * y), norm - 2 * (x * x + z * z))
        return math.degrees(yaw), math.copysign(90, sine), 0.0
    yaw = math.atan2(2 * (w * z + x * y), norm - 2 * (y * y + z * z))
    roll = math.atan2(2 * (w * x + y * z), norm - 2 * (x * x + y * y))
    return math.degrees(yaw), math.degrees(math.asin(sine)), math.degrees(roll)


def compose(aircraft: Angles, relative: Angles) -> Angles | None:
    """The absolute angles of a camera that is turned by `relative` from the aircraft's own axes."""
    (a, b, c, d), (w, x, y, z) = _to_quaternion(aircraft), _to_quaternion(relative)
    return quaternion_to_angles(
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def view_to_focal_35mm(view_deg: float | None) -> float | None:
    """Converts the field of view along the picture's longer side."""
    if view_deg is None or not 0.01 < view_deg < 179:
        return None
    return SENSOR_WIDTH_35MM / 2 / math.tan(math.radians(view_deg / 2))
