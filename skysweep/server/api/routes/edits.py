"""The routes by which coordinators change incidents."""

from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import Response

from skysweep.core.settings import Settings
from skysweep.search.review.actions import Action, NewIncident
from skysweep.search.review.detail import IncidentDetail, detail
from skysweep.search.review.editor import add_incident, edit_incident
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Coordinator
from skysweep.server.api.routes.incidents import GeoJson


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/incidents", tags=["incidents"], default_response_class=GeoJson)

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
