"""What can be asked of the incidents, and which of them answer it."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple, Self

import msgspec
import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from skysweep.core.errors import InputError
from skysweep.geo.camera import Points
from skysweep.geo.earth import Position, wrap_deg
from skysweep.search.incidents.verdict import Status
from skysweep.search.review.actions import Latitude, Longitude

MAX_LIMIT = 10_000
MAX_CORNERS = 500

_GEOD = pyproj.Geod(ellps="WGS84")


class Query(BaseModel):
    """All the conditions given must hold."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    latitude: Latitude | None = None
    longitude: Longitude | None = None
    radius_m: float | None = Field(None, gt=0, le=20_100_000)
    nearest: int | None = Field(None, ge=1, le=1000)
    """So many, nearest first."""
    bbox: str | None = Field(None, max_length=200)
    """West, south, east, north. West is the greater across the 180th meridian."""
    polygon: str | None = None
    """Longitude, latitude, longitude, latitude and so on, for 3 to 500 corners."""
    since: AwareDatetime | None = None
    """Last seen at or after this."""
    until: AwareDatetime | None = None
    """First seen at or before this."""
    status: Annotated[
        list[Status], BeforeValidator(lambda given: ",".join(given).split(",") if given else [])
    ] = []
    drone: str | None = Field(None, max_length=200)
    alert: bool | None = None
    limit: int = Field(MAX_LIMIT, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, pattern=r"^[0-9a-f]{24}-[0-9]{1,9}$")
    """The last page's `next`. It carries that query's conditions, so only `limit` counts beside it."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len({self.latitude is None, self.longitude is None, not (self.radius_m or self.nearest)}) > 1:
            raise ValueError("latitude and longitude go together, and with radius_m or nearest")
        return self

    @property
    def centre(self) -> Position | None:
        if self.latitude is None or self.longitude is None:
            return None
        return Position(self.latitude, self.longitude)


class Region(NamedTuple):
    centre: Position
    radius_m: float
    """The radius of a circle round `centre` that holds the whole region."""
    holds: Callable[[Points], NDArray[np.bool_]]
    """Tests rows of longitude and latitude."""


class _Geometry(msgspec.Struct):
    coordinates: tuple[float, float]


class _Properties(msgspec.Struct):
    status: str
    alert: bool
    drones: list[str]
    first_seen: datetime
    last_seen: datetime


class _Feature(msgspec.Struct):
    geometry: _Geometry | None
    properties: _Properties


_FEATURES = msgspec.json.Decoder(_Feature)


class FeatureFilter:
    """A query's conditions, ready to try on features."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self.areas = [circle(query.centre, query.radius_m)] if query.centre and query.radius_m else []
        if query.bbox is not None:
            self.areas.append(_box(_corners("bbox", query.bbox, 2, 2)))
        if query.polygon is not None:
            self.areas.append(_polygon(_corners("polygon", query.polygon, 3, MAX_CORNERS)))

    def passes(self, features: Sequence[bytes]) -> list[bool]:
        if not self._query.model_dump(exclude_defaults=True, exclude={"limit"}):
            return [True] * len(features)
        decoded = [_FEATURES.decode(each) for each in features]
        passed = np.array([self._suits(each.properties) for each in decoded], bool)
        for area in self.areas:
            passed &= area.holds(_points(decoded))
        return [bool(each) for each in passed]

    def _suits(self, found: _Properties) -> bool:
        query = self._query
        return (
            (not query.status or found.status in query.status)
            and query.alert in (None, found.alert)
            and (query.drone is None or query.drone in found.drones)
            and (query.since is None or found.last_seen >= query.since)
            and (query.until is None or found.first_seen <= query.until)
        )


def feature_distances_m(centre: Position, features: Sequence[bytes]) -> Points:
    """A feature with no position gets NaN."""
    return _distances_m(centre, _points([_FEATURES.decode(each) for each in features]))


def circle(centre: Position, radius_m: float) -> Region:
    return Region(centre, radius_m, lambda points: _distances_m(centre, points) <= radius_m)


def _points(features: Sequence[_Feature]) -> Points:
    nowhere = math.nan, math.nan
    points = [each.geometry.coordinates if each.geometry else nowhere for each in features]
    return np.array(points).reshape(-1, 2)


def _distances_m(centre: Position, points: Points) -> Points:
    starts = np.full(points.shape, centre[::-1])
    return np.array(_GEOD.inv(*starts.T.tolist(), *points.T.tolist())[2])


def _corners(name: str, text: str, least: int, most: int) -> Points:
    if not least * 2 <= (count := text.count(",") + 1) <= most * 2 or count % 2:
        wanted = "west,south,east,north" if most == 2 else f"{least} to {most} pairs of longitude,latitude"
        raise InputError(f"{name}: expected {wanted}, not {count} numbers")
    try:
        corners = np.array(text.split(","), float).reshape(-1, 2)
    except ValueError:
        raise InputError(f"{name}: expected numbers with commas between them") from None
    if not (np.abs(corners) <= [360, 90]).all():  # A map that is panned round the world passes 180.
        raise InputError(f"{name}: longitudes come first, within ±360, and latitudes are within ±90")
    return corners


def _box(corners: Points) -> Region:
    (west, south), (east, north) = corners
    if south > north:
        raise InputError("bbox: south is above north")
    width = east - west if east >= west else (east - west) % 360
    centre = Position((south + north) / 2, wrap_deg(west + width / 2))
    radius_m = _distances_m(centre, corners).max() if width < 180 else math.inf

    def holds(points: Points) -> NDArray[np.bool_]:
        longitudes, latitudes = points.T
        return np.asarray(((longitudes - west) % 360 <= width) & (south <= latitudes) & (latitudes <= north))

    return Region(centre, float(radius_m), holds)


def _polygon(corners: Points) -> Region:
    """Each side goes the short way round, so it may cross the 180th meridian."""
    ring = np.vstack([corners, corners[:1]])
    ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    shape = shapely.Polygon(ring[:-1])
    if abs(ring[0, 0] - ring[-1, 0]) > 180 or not shape.is_valid:
        raise InputError("polygon: it must enclose some ground, and neither cross itself nor go round a pole")
    shapely.prepare(shape)
    west = shape.bounds[0]
    return _box(np.reshape(shape.bounds, (2, 2)))._replace(
        holds=lambda points: shapely.intersects_xy(shape, (points[:, 0] - west) % 360 + west, points[:, 1])
    )
