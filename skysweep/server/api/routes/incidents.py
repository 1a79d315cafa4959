"""The routes that read incidents."""

from typing import Annotated

import fastapi
from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from msgspec import Raw

from skysweep.core.settings import Settings
from skysweep.search.incidents.feature import IncidentPage
from skysweep.search.incidents.records import encode
from skysweep.search.review.detail import IncidentDetail, detail
from skysweep.search.review.paging import find
from skysweep.search.review.query import Query
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer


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

    return routes
