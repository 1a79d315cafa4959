"""The ground that was flown but not analysed, as GeoJSON."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from skysweep.geo.earth import wrap_deg
from skysweep.search.incidents.incident import iso_time
from skysweep.search.store.backlog import Segment
from skysweep.search.store.store import Store

_MOST_WAITING = 5000


class Line(BaseModel):
    type: Literal["LineString"] = "LineString"
    coordinates: list[list[float]]


class SegmentProperties(BaseModel):
    drone: str
    recording: str
    state: Literal["waiting", "lost"]
    start: str
    end: str
    duration_s: float


class SegmentFeature(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    type: Literal["Feature"] = "Feature"
    geometry: Line | None
    """The drone's own path; null where it sent no position."""
    properties: SegmentProperties


class Segments(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[SegmentFeature]
    deferred_s: float
    """All that waits, even when there are too many stretches to list."""


def deferred_segments(store: Store) -> Segments:
    waiting_s = store.backlog.waiting_s()
    waiting = store.backlog.waiting(most_each=max(_MOST_WAITING // max(len(waiting_s), 1), 1))
    features = [_feature(each, "waiting") for each in waiting]
    features += [_feature(each, "lost") for each in store.backlog.lost()]
    return Segments(features=features, deferred_s=round(sum(waiting_s.values()), 1))


def _feature(segment: Segment, state: Literal["waiting", "lost"]) -> SegmentFeature:
    properties = SegmentProperties(
        drone=segment.drone,
        recording=segment.recording,
        state=state,
        start=iso_time(segment.started_at + segment.start_s),
        end=iso_time(segment.started_at + segment.end_s),
        duration_s=segment.duration_ms / 1000,
    )
    track = segment.track * 2 if len(segment.track) == 1 else segment.track  # A line needs two points.
    # Longitudes run on past 180, so that a line across that meridian does not circle the earth.
    points = [[round(track[0][0] + wrap_deg(east - track[0][0]), 7), north] for east, north in track]
    return SegmentFeature(geometry=Line(coordinates=points) if points else None, properties=properties)
