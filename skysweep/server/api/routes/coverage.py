"""The routes that show which ground has been searched."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path
from fastapi.responses import Response

from skysweep.core.errors import MissingError
from skysweep.core.settings import Settings
from skysweep.core.settings.maps import MAX_ZOOM
from skysweep.search.coverage_map.picture import View, coverage_tile
from skysweep.search.coverage_map.summary import Summary, summarise
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer


def _tile(
    z: Annotated[int, Path(ge=0, le=MAX_ZOOM)], x: Annotated[int, Path(ge=0)], y: Annotated[int, Path(ge=0)]
) -> tuple[int, int, int]:
    if max(x, y) >> z:
        raise MissingError(f"at zoom {z}, tiles are numbered from 0 to {2**z - 1}")
    return z, x, y


TilePath = Annotated[tuple[int, int, int], Depends(_tile)]


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/coverage", tags=["coverage"])

    @routes.get("")
    def coverage(_: Viewer) -> Summary:
        """How much ground has been searched, and the legend of the tiles."""
        return summarise(store)

    @routes.get(
        "/tiles/{z}/{x}/{y}.png", response_class=Response, responses={200: {"content": {"image/png": {}}}}
    )
    def tile(_: Viewer, place: TilePath, view: View = "quality") -> Response:
        """A 256 px web-mercator tile, transparent where nothing was seen."""
        return Response(coverage_tile(store, *place, view), media_type="image/png")

    return routes
