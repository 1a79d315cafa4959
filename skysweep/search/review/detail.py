"""One incident in full: its feature, with its runs, its history and its coordinates in words."""

from typing import Annotated
from urllib.parse import urlencode

from pydantic import Field

from skysweep.geo.coordinates import Coordinates, formats
from skysweep.search.incidents.feature import (
    BareFeature,
    IncidentProperties,
    IsoTime,
    JsonObject,
    picture_url,
    to_feature,
)
from skysweep.search.incidents.incident import Incident, iso_time
from skysweep.search.incidents.run import Run
from skysweep.search.store.reviews import HistoryEntry
from skysweep.search.store.store import Store


class IncidentRun(JsonObject):
    key: str
    drone: str
    first_seen: IsoTime
    last_seen: IsoTime
    sightings: int
    score: float
    picture: str


class DetailProperties(IncidentProperties):
    runs: list[IncidentRun]
    history: list[HistoryEntry]
    undoes: Annotated[HistoryEntry | None, Field(description="The edit that an undo would take back.")]
    coordinates: Coordinates | None


class IncidentDetail(BareFeature):
    properties: DetailProperties


def detail(store: Store, incident: Incident) -> IncidentDetail:
    feature, entries = to_feature(incident), store.reviews.history(incident.id)
    properties: DetailProperties = {
        **feature["properties"],
        "runs": [_run(incident.id, run) for run in sorted(incident.runs, key=lambda run: -run.best.score)],
        "history": entries,
        "undoes": _last_standing(entries) if incident.undoable else None,
        "coordinates": formats(incident.position) if incident.position else None,
    }
    return {"type": "Feature", "id": incident.id, "geometry": feature["geometry"], "properties": properties}


def _run(incident: int, run: Run) -> IncidentRun:
    return {
        "key": run.key,
        "drone": run.drones[0],
        "first_seen": iso_time(run.first_seen),
        "last_seen": iso_time(run.last_seen),
        "sightings": run.sightings,
        "score": run.best.score,
        "picture": f"{picture_url(incident)}?{urlencode({'run': run.key})}",
    }


def _last_standing(entries: list[HistoryEntry]) -> HistoryEntry | None:
    """Find the newest edit that has not been undone."""
    undone = 0
    for entry in entries[::-1]:
        undone += 1 if entry["action"] == "undo" else -1
        if undone < 0:
            return entry
    return None
