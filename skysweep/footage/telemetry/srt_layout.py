"""Where the values stand in a subtitle cue, for every dialect.

Works on a cue's *shape*: its text in lower case with every digit a zero. Thousands of cues share one shape,
so the patterns run once for all of them.
"""

import math
import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from skysweep.footage.telemetry.plausible import GPS_ERROR_M, METRES_PER_DEGREE
from skysweep.geo.earth import FOOT_M

TO_SHAPE = bytes.maketrans(b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ\t", b"000000000abcdefghijklmnopqrstuvwxyz ")

_NUMBER = rb"[-+]?0{1,9}+(?:[.,]0{1,18}+)?+"
_DEGREES = rb"(?:([nsew]) ?:? ?)?([-+]?0{1,3}[.,]0{1,18}+)"
_THEN = rb"[^-+0,;)nsew]{0,6}[,;] {0,3}"
# The lookahead keeps a number that was cut off with the file from passing as a shorter one.
_FIELD = re.compile(rb"(?<![a-z_.])([a-z_]{1,16}) {0,3}[:=( ] {0,3}(%s)(?=[,;]?[\s\])<a-z])(ft)?" % _NUMBER)
_PLACE = re.compile(
    rb"\b(gps|rtk|home) {0,3}\( {0,3}%s%s%s(?:%s(%s)( ?m| ?ft)?)? {0,3}\)"
    % (_DEGREES, _THEN, _DEGREES, _THEN, _NUMBER)
)
_NO_FIX = re.compile(rb"\b(?:gps|rtk) {0,3}\([^)]{0,60}\)|longt?itude ?: ?[^-+0 ]")
_ANGLES = re.compile(
    rb"\b([fg])\.pry {0,3}\( {0,3}(%s)%s(%s)%s(%s)[^)]{0,6}\)" % (_NUMBER, _THEN, _NUMBER, _THEN, _NUMBER)
)
_HEADING = re.compile(rb"\[drone ?: ?yaw ?: ?(%s)[,;\] ]" % _NUMBER)
_SHUTTER = re.compile(rb"\bss 0")
_NEXT_START = re.compile(rb"(?<!0)(0{1,3}):(00?):(00?(?:[.,]0{1,6})?) {0,9}\Z")

_AXES = {"latitude", "longitude"}
_NAMES = {
    b"latitude": "latitude",
    b"lat": "latitude",
    b"longitude": "longitude",
    b"longtitude": "longitude",
    b"lon": "longitude",
    b"rel_alt": "height_m",
    b"h": "height_m",
    b"hb": "barometer_m",
    b"barometer": "barometer_m",
    b"abs_alt": "stated_altitude_m",
    b"altitude": "stated_altitude_m",
    b"gb_yaw": "yaw_deg",
    b"gb_pitch": "pitch_deg",
    b"gb_roll": "roll_deg",
    b"gimbal_yaw": "yaw_deg",
    b"gimbal_pitch": "pitch_deg",
    b"gimbal_roll": "roll_deg",
    b"drone_yaw": "aircraft_yaw_deg",
    b"focal_len": "focal_35mm",
    b"dzoom_ratio": "zoom",
    b"dzoom": "zoom",
    b"d": "home_distance_m",
}


class Dialect(IntEnum):
    """The ways in which a cue gives its position."""

    NO_POSITION, NAMED, LONGITUDE_FIRST, LATITUDE_FIRST, LETTERED = range(5)


class CueField(NamedTuple):
    """A number in a cue, and what to multiply it by."""

    start: int
    length: int
    scale: float = 1.0


class Layout(NamedTuple):
    spans: dict[str, CueField]
    """By field of `Pose`; also `home_distance_m`, and the next cue's `hours`, `minutes`, `seconds`."""
    dialect: Dialect
    gps_error_m: float
    """NaN unless the position is rounded coarsely."""


def _span(match: re.Match[bytes], group: int, scale: float = 1.0) -> CueField:
    return CueField(match.start(group), len(match[group]), scale)


@lru_cache(maxsize=2048)
def find_layout(shape: bytes) -> Layout:
    """Finds the values in the shape of the text between one cue's arrow and the next's."""
    spans = _named_fields(shape)
    dialect = Dialect.NAMED if "longitude" in spans or _NO_FIX.search(shape) else Dialect.NO_POSITION
    places = {match[1]: match for match in _PLACE.finditer(shape)}
    if aircraft := places.get(b"rtk") or places.get(b"gps"):
        # The longitude comes first beside a count of satellites, and in the `F/2.8, SS 400` dialect.
        has_altitude = bool(aircraft[7]) or not (aircraft[6] or b"0").isdigit()
        latitude_first = has_altitude and not _SHUTTER.search(shape)
        unlettered = Dialect.LATITUDE_FIRST if latitude_first else Dialect.LONGITUDE_FIRST
        dialect = Dialect.LETTERED if aircraft[2] else unlettered
        spans |= _place(aircraft, dialect, "")
        if has_altitude:
            spans["stated_altitude_m"] = _span(aircraft, 6, FOOT_M if b"ft" in aircraft[0] else 1)
        if home := places.get(b"home"):
            spans |= _place(home, dialect, "takeoff_")
    for match in _ANGLES.finditer(shape):
        if match[1] == b"g":
            spans |= {"pitch_deg": _span(match, 2), "roll_deg": _span(match, 3), "yaw_deg": _span(match, 4)}
        else:
            spans["aircraft_yaw_deg"] = _span(match, 4)
    if start := _NEXT_START.search(shape, max(len(shape) - 32, 0)):
        spans |= {"hours": _span(start, 1), "minutes": _span(start, 2), "seconds": _span(start, 3)}
    return Layout(spans, dialect, _rounding_error_m(shape, spans))


def _named_fields(shape: bytes) -> dict[str, CueField]:
    spans: dict[str, CueField] = {}
    for match in _FIELD.finditer(shape):
        if (name := _NAMES.get(match[1])) is not None:
            scale, whole_digits = FOOT_M if match[3] else 1.0, len(match[2]) * match[2].isdigit()
            # Older aircraft write whole tenths of a millimetre, and ten-thousandths for the zoom.
            if name == "focal_35mm" and whole_digits >= 3:
                scale = 0.1
            elif name == "zoom" and whole_digits >= 5:
                scale = 1e-4
            spans.setdefault(name, _span(match, 2, scale))
    if barometer := spans.pop("barometer_m", None):
        spans.setdefault("height_m", barometer)
    if heading := _HEADING.search(shape):
        spans["aircraft_yaw_deg"] = _span(heading, 1)
    return spans


def _place(match: re.Match[bytes], dialect: Dialect, prefix: str) -> dict[str, CueField]:
    first, second = (_span(match, group + 1, -1 if match[group] in (b"s", b"w") else 1) for group in (2, 4))
    # A value with both a letter and a minus sign must be negated only once.
    first, second = (
        span._replace(scale=1) if match.string[span.start] == ord("-") else span for span in (first, second)
    )
    if match[2] in (b"n", b"s") or (not match[2] and dialect == Dialect.LATITUDE_FIRST):
        first, second = second, first
    return {f"{prefix}longitude": first, f"{prefix}latitude": second}


def _rounding_error_m(shape: bytes, spans: dict[str, CueField]) -> float:
    axes = [spans[name] for name in _AXES & spans.keys()]
    numbers = [shape[start : start + length] for start, length, _ in axes]
    decimals = max((len(number.replace(b",", b".").partition(b".")[2]) for number in numbers), default=9)
    step_m = METRES_PER_DEGREE / 10**decimals
    return round(math.hypot(GPS_ERROR_M, step_m / math.sqrt(12)), 1) if decimals <= 4 else math.nan
