"""Incidents as the API gives them. The models only describe replies, which are sent unchecked for speed."""

from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from skysweep.geo.coordinates import Coordinates, formats
from skysweep.search.incidents.activity import Activity
from skysweep.search.incidents.incident import Incident, iso_time, picture_url
from skysweep.search.incidents.verdict import Reason, Status
from skysweep.search.review.history import history, last_standing


class _Shown(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class IncidentPoint(_Shown):
    type: Literal["Point"]
    coordinates: tuple[float, float]
    """Longitude and latitude."""


class IncidentNote(_Shown):
    by: str
    at: AwareDatetime
    text: str


class StrongestSighting(_Shown):
    drone: str
    source: str
    recording: str
    video_time_s: float
    time: AwareDatetime
    box: tuple[int, int, int, int]
    score: float


class IncidentOpinion(_Shown):
    verdict: Literal["agrees", "unsure", "doubts"]
    confidence_before: float
    """What the confidence would be without it."""
    lowered_alert: bool
    """Whether the incident would be an alert without it."""


class IncidentOtherPosition(_Shown):
    source: Literal["drones", "hand"]
    coordinates: tuple[float, float]
    """Longitude and latitude."""
    error_m: float
    distance_m: float
    """From the marker."""


class IncidentProperties(_Shown):
    id: int
    """The radio number."""
    status: Status
    reason: Reason | None
    team: str | None
    notes: list[IncidentNote]
    alert: bool
    confidence: float
    second_opinion: IncidentOpinion | None
    action: Activity
    urgent: bool
    """Lying still or waving."""
    error_m: float | None
    """The radius that holds the person nine times in ten."""
    caveats: list[str]
    other_positions: list[IncidentOtherPosition]
    """Those that a merge or a move did not keep for the marker."""
    drones: list[str]
    sightings: int
    misses: int
    first_seen: AwareDatetime
    last_seen: AwareDatetime
    speed_m_s: float | None
    heading_deg: int | None
    trail: list[tuple[float, float]]
    picture: str | None
    best: StrongestSighting | None
    simulated: bool
    by_hand: bool
    can_undo: bool
    edit: int
    """Counts the edits of people. Send it with yours."""
    revision: int
    """Counts all changes."""


class IncidentFeature(_Shown):
    type: Literal["Feature"]
    id: int
    geometry: IncidentPoint | None
    properties: IncidentProperties


class IncidentPage(_Shown):
    type: Literal["FeatureCollection"]
    features: list[IncidentFeature]
    next: str | None
    """The `cursor` of the next page, if there is one."""


class IncidentRun(_Shown):
    key: str
    drone: str
    first_seen: AwareDatetime
    last_seen: AwareDatetime
    sightings: int
    score: float
    picture: str


class HistoryEntry(_Shown):
    by: str
    at: AwareDatetime
    action: str
    reason: Reason | None = None
    team: str | None = None
    text: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    error_m: float | None = None
    into: int | None = None
    origin: int | None = Field(None, alias="from")
    runs: list[str] | None = None
    undid: str | None = None


class DetailProperties(IncidentProperties):
    runs: list[IncidentRun]
    history: list[HistoryEntry]
    undoes: HistoryEntry | None
    """The edit that an undo would take back."""
    coordinates: Coordinates | None


class IncidentDetail(IncidentFeature):
    properties: DetailProperties


def detail(redis: Any, incident: Incident) -> dict[str, Any]:
    """Its feature, with its runs (strongest first), history and coordinates."""
    feature, entries = incident.to_feature(), history(redis, incident.id)
    feature["properties"] |= {
        "runs": [
            {
                "key": run.key,
                "drone": run.drones[0],
                "first_seen": iso_time(run.first_seen),
                "last_seen": iso_time(run.last_seen),
                "sightings": run.sightings,
                "score": run.best.score,
                "picture": f"{picture_url(incident.id)}?{urlencode({'run': run.key})}",
            }
            for run in sorted(incident.runs, key=lambda run: -run.best.score)
        ],
        "history": entries,
        "undoes": last_standing(entries) if incident.undoable else None,
        "coordinates": formats(incident.position) if incident.position else None,
    }
    return feature
