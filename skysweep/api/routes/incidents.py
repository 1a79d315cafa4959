"""The routes that read incidents."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException
from fastapi.responses import JSONResponse, Response, StreamingResponse

from skysweep.api.events import EVENT_ID_PATTERN, event_stream
from skysweep.incidents.incident import feature_collection
from skysweep.incidents.store import Store
from skysweep.services.redis_client import url_of
from skysweep.settings import Settings


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/v1")

    @routes.get("/incidents")
    def incidents() -> Response:
        """Every incident as GeoJSON: alerts first, then by confidence."""
        return JSONResponse(feature_collection(store.incidents()), media_type="application/geo+json")

    @routes.get("/incidents/{incident}/picture")
    def picture(incident: int) -> Response:
        """A JPEG of the incident's strongest sighting."""
        if (jpeg := store.picture(incident)) is None:
            raise HTTPException(404, f"there is no incident {incident}")
        return Response(jpeg, media_type="image/jpeg")

    @routes.get("/events")
    def events(last_event_id: Annotated[str | None, Header(pattern=EVENT_ID_PATTERN)] = None) -> Response:
        """Server-sent `incident`, `drone` and `reset` events."""
        store.redis.ping()
        return StreamingResponse(
            event_stream(url_of(settings), last_event_id), media_type="text/event-stream"
        )

    return routes
