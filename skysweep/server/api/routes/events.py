"""The route that streams events."""

from typing import Annotated

from fastapi import APIRouter, Header
from fastapi.responses import Response, StreamingResponse

from skysweep.core.redis_client import url_of
from skysweep.core.settings import Settings
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer
from skysweep.server.api.events import EVENT_ID_PATTERN, Broadcast


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


def router(store: Store, settings: Settings) -> APIRouter:
    routes, broadcast = APIRouter(prefix="/api/v1", tags=["events"]), Broadcast(url_of(settings))

    @routes.get("/events", response_class=_EventStream)
    def events(
        _: Viewer, last_event_id: Annotated[str | None, Header(pattern=EVENT_ID_PATTERN)] = None
    ) -> Response:
        """Server-sent events: `reset`, `incident`, `merged`, `drone`, `area`, `operation` and `ping`."""
        store.ping()
        return _EventStream(broadcast.listen(last_event_id), headers={"X-Accel-Buffering": "no"})

    return routes
