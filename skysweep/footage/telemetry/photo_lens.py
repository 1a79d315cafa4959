"""A photo's focal length and distortion."""

import math
from collections.abc import Mapping

from PIL.ExifTags import Base

from skysweep.footage.telemetry.cameras import known_optics
from skysweep.footage.telemetry.xmp import Xmp, to_number
from skysweep.geo.camera import SENSOR_WIDTH_35MM
from skysweep.geo.optics import Optics

_DIAGONAL_35MM = math.hypot(36, 24)
_WIDEST_SENSOR = 1.55
"""Wider pictures than 3:2 are crops that keep the sensor's width."""
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_CALIBRATION_TOLERANCE = 0.2


def read_lens(tags: Mapping[int, object], xmp: Xmp, size_px: tuple[int, int], model: str | None) -> Optics:
    """The calibration if it fits the picture, and otherwise the nominal lens. Digital zoom is included."""
    nominal = _nominal(tags, xmp, size_px, model)
    zoom = max(to_number(tags.get(Base.DigitalZoomRatio)) or 1, 1)
    # A calibration counts the pixels of the original, and this may be a smaller copy.
    centre_px = xmp.number("CalibratedOpticalCenterX", "CalibratedOpticalCenter/X") or 0
    side_px = max(size_px) if abs(2 * centre_px - max(size_px)) < 0.1 * max(size_px) else 2 * centre_px
    side_px = side_px if side_px > 1 else max(size_px)
    dewarp = [to_number(each) for each in (xmp.text("DewarpData") or "").rpartition(";")[2].split(",")]
    numbers = [each for each in dewarp if each is not None]
    is_raw = len(dewarp) == len(numbers) == 9 and xmp.number("DewarpFlag") != 1 and zoom == 1
    stated_px = xmp.number("CalibratedFocalLength", "CalibratedFocalLength/X")
    focal_px = sum(numbers[:2]) / 2 if is_raw else stated_px
    calibrated = (focal_px or 0) / side_px * SENSOR_WIDTH_35MM
    fits = calibrated > 0 and (not nominal or abs(calibrated / nominal - 1) < _CALIBRATION_TOLERANCE)
    focal_35mm = (calibrated if fits else nominal or 0) * zoom
    if not 1 < focal_35mm < 10_000:
        return Optics()
    if not (fits and is_raw):
        return Optics(focal_35mm=focal_35mm)
    right_px, down_px, k1, k2, p1, p2, k3 = numbers[2:]
    offset = right_px / side_px, down_px / side_px
    return Optics(focal_35mm=focal_35mm, distortion=(k1, k2, p1, p2, k3), centre_offset=offset)


def _nominal(
    tags: Mapping[int, object], xmp: Xmp, size_px: tuple[int, int], model: str | None
) -> float | None:
    is_thermal = xmp.text("ImageSource") == "InfraredCamera"
    listed = known_optics(f"{model} thermal" if is_thermal else model) if model else None
    listed_35mm = listed.focal_35mm if listed else None
    if equivalent := to_number(tags.get(Base.FocalLengthIn35mmFilm)):
        if max(size_px) / min(size_px) <= _WIDEST_SENSOR:  # A 35 mm equivalent is defined by the diagonal.
            return equivalent * math.hypot(*size_px) / max(size_px) * SENSOR_WIDTH_35MM / _DIAGONAL_35MM
        # Only the table knows the shape of the sensor behind a crop.
        return listed_35mm if listed_35mm and abs(listed_35mm / equivalent - 1) < 0.06 else equivalent
    focal_mm, density = to_number(tags.get(Base.FocalLength)), to_number(tags.get(Base.FocalPlaneXResolution))
    unit_mm = _MM_PER_UNIT.get(int(to_number(tags.get(Base.FocalPlaneResolutionUnit)) or 2))
    if focal_mm and density and unit_mm:
        side_px = max(to_number(tags.get(Base.ExifImageWidth)) or 0, *size_px)
        return focal_mm * density / unit_mm / side_px * SENSOR_WIDTH_35MM
    return listed_35mm
