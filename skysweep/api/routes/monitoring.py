"""The routes that show how the analysis is keeping up. docs/monitoring.md is their reference."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from skysweep.api.callers import Viewer
from skysweep.incidents.store import Store
from skysweep.monitoring.deferred import Stretches, deferred_stretches
from skysweep.monitoring.metrics import Metrics
from skysweep.monitoring.status import Status, read_status
from skysweep.settings import Settings


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter()

    @routes.get("/api/v1/status")
    def status(_: Viewer) -> Status:
        """Each drone's lag, backlog, stage times and errors; the ingest actors; and any alarms."""
        return read_status(store, settings)

    @routes.get("/api/v1/deferred")
    def deferred(_: Viewer) -> Stretches:
        """The stretches of flight that wait for analysis, or were lost, as GeoJSON."""
        return deferred_stretches(store.redis)

    @routes.get("/metrics", response_class=PlainTextResponse)
    def metrics(_: Viewer) -> Response:
        """The status, in Prometheus's text format."""
        return Response(generate_latest(Metrics(store, settings)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes
