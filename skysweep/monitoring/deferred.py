"""The ground that was flown but not analysed, as GeoJSON."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from skysweep.geo.earth import wrap_deg
from skysweep.incidents.incident import iso_time
from skysweep.pipeline.backlog import Stretch, deferred_seconds, lost_stretches, waiting_stretches

_MOST_WAITING = 5000


class Line(BaseModel):
    type: Literal["LineString"] = "LineString"
    coordinates: list[list[float]]


class StretchProperties(BaseModel):
    drone: str
    recording: str
    state: Literal["waiting", "lost"]
    start: str
    end: str
    duration_s: float


class StretchFeature(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    type: Literal["Feature"] = "Feature"
    geometry: Line | None
    """The drone's own path; null where it sent no position."""
    properties: StretchProperties


class Stretches(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[StretchFeature]
    deferred_s: float
    """All that waits, even when there are too many stretches to list."""


def deferred_stretches(redis: Any) -> Stretches:
    waiting_s = deferred_seconds(redis)
    waiting = waiting_stretches(redis, most_each=max(_MOST_WAITING // max(len(waiting_s), 1), 1))
    features = [_feature(each, "waiting") for each in waiting]
    features += [_feature(each, "lost") for each in lost_stretches(redis)]
    return Stretches(features=features, deferred_s=round(sum(waiting_s.values()), 1))


def _feature(stretch: Stretch, state: Literal["waiting", "lost"]) -> StretchFeature:
    properties = StretchProperties(
        drone=stretch.drone,
        recording=stretch.recording,
        state=state,
        start=iso_time(stretch.started_at + stretch.start_s),
        end=iso_time(stretch.started_at + stretch.end_s),
        duration_s=stretch.duration_ms / 1000,
    )
    track = stretch.track * 2 if len(stretch.track) == 1 else stretch.track  # A line needs two points.
    # Longitudes run on past 180, so that a line across that meridian does not circle the earth.
    points = [[round(track[0][0] + wrap_deg(east - track[0][0]), 7), north] for east, north in track]
    return StretchFeature(geometry=Line(coordinates=points) if points else None, properties=properties)
