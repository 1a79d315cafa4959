"""The routes that show how the analysis is keeping up."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from skysweep.core.settings import Settings
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer
from skysweep.server.monitoring.deferred import Segments, deferred_segments
from skysweep.server.monitoring.metrics import Metrics
from skysweep.server.monitoring.status import Status, read_status


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/v1/status")
    def status(_: Viewer) -> Status:
        """Each drone's lag, backlog, stage times and errors; the ingest actors; and any alarms."""
        return read_status(store, settings)

    @routes.get("/api/v1/deferred")
    def deferred(_: Viewer) -> Segments:
        """The stretches of flight that wait for analysis, or were lost, as GeoJSON."""
        return deferred_segments(store)

    @routes.get("/metrics", response_class=PlainTextResponse)
    def metrics(_: Viewer) -> Response:
        """The status, in Prometheus's text format."""
        return Response(generate_latest(Metrics(store, settings)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes
