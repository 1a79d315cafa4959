"""The routes of search areas, and of the gaps in them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from pydantic import Field

from skysweep.core.http.limits import body_limit
from skysweep.core.settings import Settings
from skysweep.search.coverage.area_files import MAX_FILE_BYTES, read_areas
from skysweep.search.coverage.areas import Areas
from skysweep.search.coverage_map import areas
from skysweep.search.geoxml import GPX_TYPE, KML_TYPE, Mark, gpx, kml
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Coordinator, Viewer

_TYPES = {"geojson": "application/geo+json", "kml": KML_TYPE, "gpx": GPX_TYPE}
_FILE = {"schema": {"type": "string", "format": "binary"}}
_BODY = {"required": True, "content": {"application/octet-stream": _FILE}}


class Added(Areas):
    skipped: int = Field(description="Lines and polygons in the file that go round no ground.")


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/areas", tags=["coverage"])

    @routes.get("")
    def list_areas(_: Viewer) -> Areas:
        """The search areas, each with the share of it that has been searched."""
        return Areas(features=areas.read_stored_areas(store))

    @routes.post("", status_code=201, openapi_extra={"requestBody": _BODY, **body_limit(MAX_FILE_BYTES)})
    async def add_areas(
        _: Coordinator, request: Request, name: Annotated[str, Query(max_length=areas.MAX_NAME_LENGTH)] = ""
    ) -> Added:
        """Add the areas in a GeoJSON, KML, KMZ or GPX file. `name` is for a lone area, or unnamed ones."""
        found, skipped = await run_in_threadpool(read_areas, await request.body())
        named = [(own or (name and f"{name} {index}"), shape) for index, (own, shape) in enumerate(found, 1)]
        if name and len(found) == 1:
            named = [(name, found[0][1])]
        return Added(features=await run_in_threadpool(areas.add_areas, store, named), skipped=skipped)

    @routes.delete("/{area}", status_code=204)
    def delete_area(_: Coordinator, area: int) -> None:
        """Remove the area. Its coverage stays."""
        store.areas.delete(area)

    @routes.get(
        "/{area}/gaps.{format}",
        response_class=Response,
        responses={200: {"content": {media_type: {} for media_type in _TYPES.values()}}},
    )
    def gaps(_: Viewer, area: int, format: Literal["geojson", "kml", "gpx"]) -> Response:
        """The parts of the area that are not searched yet, largest first."""
        name, found = areas.area_gaps(store, area)
        if format == "geojson":
            content = Areas(features=found).model_dump_json().encode()
        else:
            marks = [
                Mark(gap.properties.name, [gap.geometry.model_dump()], f"{gap.properties.area_ha:g} ha")
                for gap in found
            ]
            content = (kml if format == "kml" else gpx)(f"Gaps in {name}", marks)
        saved_as = {"Content-Disposition": f'attachment; filename="area-{area}-gaps.{format}"'}
        return Response(content, media_type=_TYPES[format], headers=saved_as)

    return routes
