"""The routes that read and edit incidents."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Body
from fastapi.responses import JSONResponse, Response
from msgspec import Raw

from skysweep.core.settings import Settings
from skysweep.search.incidents.feature import IncidentPage
from skysweep.search.incidents.records import encode
from skysweep.search.review.actions import Action, NewIncident
from skysweep.search.review.detail import IncidentDetail, detail
from skysweep.search.review.editor import add_incident, edit_incident
from skysweep.search.review.paging import find
from skysweep.search.review.query import Query
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Coordinator, Viewer


class GeoJson(JSONResponse):
    media_type = "application/geo+json"

    def render(self, content: object) -> bytes:
        return encode(content)


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/incidents", tags=["incidents"], default_response_class=GeoJson)

    @routes.get("", response_model=IncidentPage)
    def incidents(_: Viewer, query: Annotated[Query, fastapi.Query()]) -> Response:
        """Incidents as GeoJSON: alerts first, then by confidence, or with `nearest` by distance."""
        page = find(store, query)
        return GeoJson(
            {"type": "FeatureCollection", "features": list(map(Raw, page.features)), "next": page.next}
        )

    @routes.get("/{incident}", response_model=IncidentDetail)
    def incident(_: Viewer, incident: int) -> Response:
        """One incident in full. A number that was merged away gives the incident that it went into."""
        return GeoJson(detail(store, store.incident(incident)))

    @routes.post("", status_code=201, response_model=IncidentDetail)
    def add_by_hand(caller: Coordinator, new: NewIncident) -> Response:
        """Put someone on the map whom no drone has seen."""
        return GeoJson(detail(store, add_incident(store, caller.name, new)), 201)

    @routes.post("/{incident}/edits", response_model=IncidentDetail)
    def edit(
        caller: Coordinator, incident: int, action: Annotated[Action, Body(discriminator="action")]
    ) -> Response:
        """Apply one edit; 409 if `edit` is stale. A merge answers with the incident that it went into."""
        return GeoJson(detail(store, edit_incident(store, caller.name, incident, action)))

    return routes
