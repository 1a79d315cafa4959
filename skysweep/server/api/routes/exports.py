"""The routes that give the operation as files."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import BaseModel

from skysweep.core.settings import Settings
from skysweep.search.exports.entries import Snapshot
from skysweep.search.exports.formats import all_exports
from skysweep.search.store.operation import TimeZone
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer
from skysweep.server.api.throttle import ThrottledWorker

Zone = Annotated[TimeZone, Query(description="An IANA name; otherwise the operation's.")]


class ListedExport(BaseModel):
    file_name: str
    media_type: str
    label: str


def router(store: Store, settings: Settings) -> APIRouter:
    routes, worker = APIRouter(prefix="/api/v1", tags=["exports"]), ThrottledWorker(0.5, cache_mb=0)
    exports = all_exports()
    file_name: Any = Literal[*exports]
    content: dict[str, object] = {each.media_type: {} for each in exports.values()}

    @routes.get("/exports")
    def list_exports(_: Viewer) -> list[ListedExport]:
        """The files that can be exported, in the order of the page's menu."""
        return [ListedExport.model_validate(each, from_attributes=True) for each in exports.values()]

    @routes.get("/exports/{name}", response_class=Response, responses={200: {"content": content}})
    async def export(_: Viewer, name: file_name, time_zone: Zone = "") -> Response:
        """The operation as it is now. GPX and KML hold only confirmed people and unreviewed alerts."""
        written = await worker.get(object(), lambda: exports[name].write(Snapshot(store, time_zone)))
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(written, headers=headers, media_type=exports[name].media_type)

    return routes
