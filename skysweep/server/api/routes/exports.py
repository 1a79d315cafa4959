"""The routes that give the operation as files."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response

from skysweep.core.settings import Settings
from skysweep.search.exports.entries import Snapshot
from skysweep.search.exports.exports import EXPORTS
from skysweep.search.store.operation import TimeZone
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer
from skysweep.server.api.throttle import ThrottledWorker

FileName = Literal["incidents.geojson", "incidents.gpx", "incidents.kml", "incidents.csv", "report.html"]
Zone = Annotated[TimeZone, Query(description="An IANA name; otherwise the operation's.")]


def router(store: Store, settings: Settings) -> APIRouter:
    routes, lane = APIRouter(prefix="/api/v1", tags=["exports"]), ThrottledWorker(0.5, cache_mb=0)
    content: dict[str, object] = {export.media_type: {} for export in EXPORTS.values()}

    @routes.get("/exports/{name}", response_class=Response, responses={200: {"content": content}})
    async def export(_: Viewer, name: FileName, time_zone: Zone = "") -> Response:
        """The operation as it is now. GPX and KML hold only confirmed people and unreviewed alerts."""
        media_type, write = EXPORTS[name]
        written = await lane.get(object(), lambda: write(Snapshot(store, time_zone)))
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(written, headers=headers, media_type=media_type)

    return routes
