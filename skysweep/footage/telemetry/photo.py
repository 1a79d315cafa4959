"""A photo's pose, from EXIF and from the XMP of DJI, Autel, Skydio, Parrot and Pix4D's `Camera` schema."""

import struct
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.photo_lens import read_lens
from skysweep.footage.telemetry.plausible import GPS_ERROR_M, RTK_ERROR_M, fix, within_ranges
from skysweep.footage.telemetry.record import Telemetry, open_telemetry
from skysweep.footage.telemetry.xmp import Xmp, to_number
from skysweep.footage.video.files import open_picture
from skysweep.geo.attitude import compose
from skysweep.geo.earth import Position, wrap_deg
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose, PoseTrack

_Tags = Mapping[int, object]

_RTK_FIXED = 50
_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}
"""The clockwise turns that stand a picture upright, by EXIF orientation. The others are mirrored."""
_BAROMETRIC_MAKERS = ("dji", "hasselblad", "autel")
_DAMAGE = (OSError, ValueError, TypeError, SyntaxError, LookupError, struct.error)


def read_photo(path: Path) -> Telemetry:
    """One pose at time 0, for the picture as it stands upright; none where there is no position."""
    size_px, tags, gps, xmp = _metadata(path)
    model = _text(tags.get(Base.Model)) or xmp.text("tiff:Model")
    optics = read_lens(tags, xmp, size_px, model)
    latitude, longitude = _position(gps, xmp)
    yaw_deg, pitch_deg, roll_deg = _camera_angles(gps, xmp)
    notes = []
    orientation = to_number(tags.get(Base.Orientation)) or 1
    if (turns := _QUARTER_TURNS.get(int(orientation))) is None:
        yaw_deg = pitch_deg = roll_deg = None
        notes.append("the picture is mirrored, so its camera angles are not used")
    elif turns and pitch_deg is not None:
        roll_deg, optics = wrap_deg((roll_deg or 0) - 90 * turns), _turned(optics, turns)
    ranged = (xmp.text("LRFStatus") or "").lower() == "normal"
    pose = Pose(
        0.0,
        latitude,
        longitude,
        xmp.number("RelativeAltitude", "AboveGroundAltitude"),
        yaw_deg,
        pitch_deg,
        roll_deg,
        optics.focal_35mm,
        ground_sea_level_m=xmp.number("LRFTargetAbsAlt") if ranged else None,
        aircraft_yaw_deg=xmp.number("FlightYawDegree", "VehicleOrientationNED/Yaw"),
        gps_error_m=_gps_error_m(gps, xmp),
        **_altitude(tags, gps, xmp),
    )
    clock = _clock(tags, gps, xmp)
    if latitude is None:
        notes.append("the photo's EXIF and XMP hold no position")
    body_serial = (_text(tags.get(Base.BodySerialNumber)) or "").lstrip("0")
    return Telemetry(
        PoseTrack([] if latitude is None else [within_ranges(pose)]),
        clock.replace(tzinfo=clock.tzinfo or UTC).timestamp() if clock else None,
        optics,
        model,
        xmp.text("DroneSerialNumber", "VehicleID") or body_serial or None,
        notes,
        source="EXIF and XMP",
        zone_known=clock is None or clock.tzinfo is not None,
    )


def _metadata(path: Path) -> tuple[tuple[int, int], _Tags, _Tags, Xmp]:
    """Reads the size, the EXIF tags, the GPS tags and the XMP, without decoding the pixels."""
    with open_telemetry(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            picture = open_picture(file, str(path))
            exif = picture.getexif()
            tags, gps = {**exif, **exif.get_ifd(IFD.Exif)}, dict(exif.get_ifd(IFD.GPSInfo))
        except _DAMAGE as error:
            raise InputError(f"{path}: not a picture, or one whose header is damaged") from error
    packet = picture.info.get("xmp") or tags.get(Base.XMLPacket)
    packet = packet.encode(errors="replace") if isinstance(packet, str) else packet
    return picture.size, tags, gps, Xmp(packet if isinstance(packet, bytes) else b"")


def _text(value: object) -> str | None:
    return value.partition("\0")[0].strip() or None if isinstance(value, str) else None


def _sexagesimal(value: object) -> float | None:
    parts = [to_number(part) for part in (value if isinstance(value, tuple) else [value])][:3]
    return None if None in parts else sum(abs(part or 0) / 60**place for place, part in enumerate(parts))


def _position(gps: _Tags, xmp: Xmp) -> Position | tuple[None, None]:
    if (xmp.text("GpsStatus") or "").lower() == "invalid":
        return None, None
    north, east = _sexagesimal(gps.get(GPS.GPSLatitude)), _sexagesimal(gps.get(GPS.GPSLongitude))
    sides = [(_text(gps.get(tag)) or "").upper()[:1] for tag in (GPS.GPSLatitudeRef, GPS.GPSLongitudeRef)]
    if north is not None and east is not None and sides[0] in ("N", "S") and sides[1] in ("E", "W"):
        position = fix(-north if sides[0] == "S" else north, -east if sides[1] == "W" else east)
        if isinstance(position, Position):
            return position
    east = xmp.number("GpsLongitude", "GpsLongtitude", "Longitude")
    return fix(xmp.number("GpsLatitude", "Latitude"), east)


def _camera_angles(gps: _Tags, xmp: Xmp) -> tuple[float | None, float | None, float | None]:
    for pattern in ("Gimbal{}Degree", "Camera{}Degree", "CameraOrientationNED/{}"):
        yaw, pitch, roll = (xmp.number(pattern.format(axis)) for axis in ("Yaw", "Pitch", "Roll"))
        if yaw or pitch:  # A camera with no gimbal data writes zeros.
            return yaw, pitch, roll
    yaw, pitch, roll = (xmp.number(f"Camera:{axis}") for axis in ("Yaw", "Pitch", "Roll"))
    if yaw is not None and pitch is not None and roll is not None:
        # Pix4D's angles are those of a body that carries the camera looking straight down.
        return compose((yaw, pitch, roll), (0, -90, 0)) or (None, None, None)
    from_true_north = _text(gps.get(GPS.GPSImgDirectionRef)) == "T"
    return to_number(gps.get(GPS.GPSImgDirection)) if from_true_north else None, None, None


def _turned(optics: Optics, turns: int) -> Optics:
    (right, down), (k1, k2, p1, p2, k3) = optics.centre_offset, optics.distortion
    for _ in range(turns):
        right, down, p1, p2 = -down, right, p2, -p1
    return optics.model_copy(update={"centre_offset": (right, down), "distortion": (k1, k2, p1, p2, k3)})


def _altitude(tags: _Tags, gps: _Tags, xmp: Xmp) -> dict[str, Any]:
    """The altitude, keyed by the field of `Pose` that has its datum."""
    altitude_m = xmp.number("AbsoluteAltitude")
    if altitude_m is None and (altitude_m := to_number(gps.get(GPS.GPSAltitude))) is not None:
        altitude_m *= -1 if gps.get(GPS.GPSAltitudeRef) in (1, b"\x01") else 1
    datum = (xmp.text("AltitudeType", "VertCS") or "").lower()
    if datum in ("rtkalt", "ellipsoidal") or xmp.number("RtkFlag") == _RTK_FIXED:
        return {"ellipsoid_m": altitude_m}
    maker = (_text(tags.get(Base.Make)) or "").lower()
    by_pressure = maker.startswith(_BAROMETRIC_MAKERS) or xmp.text("GimbalPitchDegree") is not None
    return {"stated_altitude_m" if by_pressure else "sea_level_m": altitude_m}


def _gps_error_m(gps: _Tags, xmp: Xmp) -> float | None:
    rtk_m = max(xmp.number("RtkStdLon") or 0, xmp.number("RtkStdLat") or 0)
    if xmp.number("RtkFlag") == _RTK_FIXED:
        return max(rtk_m, RTK_ERROR_M)
    stated_m = rtk_m or xmp.number("GPSXYAccuracy") or to_number(gps.get(GPS.GPSHPositioningError))
    if not stated_m:
        return None
    # Only RTK claims centimetres; an ordinary receiver's figure leaves out its slow drift.
    return RTK_ERROR_M if stated_m <= RTK_ERROR_M else max(stated_m, GPS_ERROR_M)


def _clock(tags: _Tags, gps: _Tags, xmp: Xmp) -> datetime | None:
    """When the photo was taken, from a clock with a time zone if the photo has one."""
    taken = (_text(tags.get(Base.DateTimeOriginal)) or "").replace(":", "-", 2)
    fraction = _text(tags.get(Base.SubsecTimeOriginal))
    local = _parse(f"{taken}.{fraction or 0}{_text(tags.get(Base.OffsetTimeOriginal)) or ''}")
    if local and local.tzinfo:
        return local
    day, hours = _parse((_text(gps.get(GPS.GPSDateStamp)) or "").replace(":", "-")), gps.get(GPS.GPSTimeStamp)
    if day and 0 < (hour := _sexagesimal(hours) or 0) < 24:
        return day.replace(tzinfo=UTC) + timedelta(hours=hour)
    created = _parse(xmp.text("xmp:CreateDate") or "")
    return created if created and created.tzinfo else local


def _parse(text: str) -> datetime | None:
    try:
        clock = datetime.fromisoformat(text)
    except ValueError:
        return None
    return clock if 2000 <= clock.year < 2200 else None
