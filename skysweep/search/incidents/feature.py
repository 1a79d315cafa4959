"""An incident as GeoJSON, for the API, events and exports.

The types are the only statement of the schema. The OpenAPI description is generated from them, and mypy holds
`to_feature` to them. They are plain dicts at run time, because every merge builds features.
"""

import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, GetPydanticSchema, with_config
from typing_extensions import TypedDict

from skysweep.geo.earth import distance_m
from skysweep.search.incidents.activity import URGENT, Activity
from skysweep.search.incidents.incident import Incident, iso_time, rank
from skysweep.search.incidents.placing import OtherPosition, Place
from skysweep.search.incidents.run import BestSighting
from skysweep.search.incidents.verdict import Reason, Status

_DOUBTING_SHIFT = -0.5


def _described_as(kind: object) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(kind))


IsoTime = Annotated[str, _described_as(AwareDatetime)]
_Pair = Annotated[list[float], _described_as(tuple[float, float])]
_Box = Annotated[list[int], _described_as(tuple[int, int, int, int])]
_Point = Annotated[_Pair, Field(description="Longitude and latitude.")]


@with_config(extra="forbid")
class JsonObject(TypedDict):
    pass


class IncidentPoint(JsonObject):
    type: Literal["Point"]
    coordinates: _Point


class IncidentNote(JsonObject):
    by: str
    at: IsoTime
    text: str


class StrongestSighting(JsonObject):
    drone: str
    source: str
    recording: str
    video_time_s: float
    time: IsoTime
    box: _Box
    score: float


class IncidentOpinion(JsonObject):
    verdict: Literal["agrees", "unsure", "doubts"]
    confidence_before: Annotated[float, Field(description="What the confidence would be without it.")]
    lowered_alert: Annotated[bool, Field(description="Whether the incident would be an alert without it.")]


class IncidentOtherPosition(JsonObject):
    source: Literal["drones", "hand"]
    coordinates: _Point
    error_m: float
    distance_m: Annotated[float, Field(description="From the marker.")]


class IncidentProperties(JsonObject):
    id: Annotated[int, Field(description="The radio number.")]
    status: Status
    reason: Reason | None
    team: str | None
    notes: list[IncidentNote]
    alert: bool
    confidence: float
    second_opinion: IncidentOpinion | None
    action: Activity
    urgent: Annotated[bool, Field(description="Lying still or waving.")]
    error_m: Annotated[float | None, Field(description="The radius that holds the person nine times in ten.")]
    caveats: list[str]
    other_positions: Annotated[
        list[IncidentOtherPosition],
        Field(description="Those that a merge or a move did not keep for the marker."),
    ]
    drones: list[str]
    sightings: int
    misses: int
    first_seen: IsoTime
    last_seen: IsoTime
    speed_m_s: float | None
    heading_deg: int | None
    trail: list[_Pair]
    picture: str | None
    best: StrongestSighting | None
    simulated: bool
    by_hand: bool
    can_undo: bool
    edit: Annotated[int, Field(description="Counts the edits of people. Send it with yours.")]
    revision: Annotated[int, Field(description="Counts all changes.")]


class BareFeature(JsonObject):
    type: Literal["Feature"]
    id: int
    geometry: IncidentPoint | None


class IncidentFeature(BareFeature):
    properties: IncidentProperties


class IncidentPage(JsonObject):
    type: Literal["FeatureCollection"]
    features: list[IncidentFeature]
    next: Annotated[str | None, Field(description="The `cursor` of the next page, if there is one.")]


def picture_url(incident: int) -> str:
    return f"/api/v1/incidents/{incident}/picture"


def to_feature(incident: Incident, picture_link: Callable[[int], str] = picture_url) -> IncidentFeature:
    place, review, best_run = incident.place, incident.review, incident.best_run
    velocity, activity = place.velocity_m_s if place else None, incident.activity
    return {
        "type": "Feature",
        "id": incident.id,
        "geometry": {"type": "Point", "coordinates": place.position.to_coordinates()} if place else None,
        "properties": {
            "id": incident.id,
            "status": review.status,
            "reason": review.reason,
            "team": review.team,
            "notes": [{"by": note.by, "at": note.at, "text": note.text} for note in review.notes],
            "alert": incident.alert,
            "confidence": round(incident.confidence, 3),
            "second_opinion": _opinion(incident),
            "action": activity,
            "urgent": activity in URGENT,
            "error_m": round(place.error_m, 1) if place else None,
            "caveats": list(place.caveats) if place else [],
            "other_positions": [_other(each, place) for each in incident.other_positions] if place else [],
            "drones": incident.drones,
            "sightings": incident.sightings,
            "misses": incident.misses,
            "first_seen": iso_time(incident.first_seen),
            "last_seen": iso_time(incident.last_seen),
            "speed_m_s": round(math.hypot(*velocity), 1) if velocity else None,
            "heading_deg": round(math.degrees(math.atan2(*velocity))) % 360 if velocity else None,
            "trail": [point.to_coordinates() for point in place.trail] if place else [],
            "picture": picture_link(incident.id) if best_run else None,
            "best": _strongest(best_run.best) if best_run else None,
            "simulated": incident.simulated,
            "by_hand": incident.by_hand,
            "can_undo": incident.undoable > 0,
            "edit": incident.edit,
            "revision": incident.revision,
        },
    }


def feature_collection(
    incidents: Iterable[Incident], picture_link: Callable[[int], str] = picture_url
) -> dict[str, Any]:
    """The features come in the order of `rank`."""
    features = [to_feature(incident, picture_link) for incident in incidents]
    return {"type": "FeatureCollection", "features": sorted(features, key=feature_rank)}


def feature_rank(feature: IncidentFeature) -> float:
    properties = feature["properties"]
    return rank(properties["id"], properties["alert"], properties["confidence"], properties["urgent"])


def _opinion(incident: Incident) -> IncidentOpinion | None:
    if (shift := incident.shift) is None:
        return None
    return {
        "verdict": "agrees" if shift > 0 else "unsure" if shift > _DOUBTING_SHIFT else "doubts",
        "confidence_before": round(incident.confidence_with(0.0), 3),
        "lowered_alert": not incident.alert and any(run.alert for run in incident.runs),
    }


def _other(other: OtherPosition, marker: Place) -> IncidentOtherPosition:
    return {
        "source": other.source,
        "coordinates": other.position.to_coordinates(),
        "error_m": round(other.error_m, 1),
        "distance_m": round(distance_m(other.position, marker.position), 1),
    }


def _strongest(best: BestSighting) -> StrongestSighting:
    return {
        "drone": best.drone,
        "source": best.source,
        "recording": best.recording,
        "video_time_s": best.video_time_s,
        "time": iso_time(best.time),
        "box": list(best.box),
        "score": best.score,
    }
