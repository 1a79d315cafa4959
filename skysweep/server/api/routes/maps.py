"""The routes that serve base maps."""

from zlib import crc32

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import Field

from skysweep.core.errors import MissingError
from skysweep.core.settings import Settings
from skysweep.search.store.store import Store
from skysweep.server.api.callers import Viewer
from skysweep.server.api.routes.coverage import TilePath
from skysweep.server.maps.files import open_map_files
from skysweep.server.maps.remote import RemoteMap
from skysweep.server.maps.source import Description, TileSource

_THREADS_A_MAP = 6
_TILE_TYPES = ("image/*", "application/vnd.mapbox-vector-tile")


class BaseMap(Description):
    id: str
    tiles: str = Field(description="The address of its tiles on this server, with {z}, {x} and {y}.")


def router(store: Store, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/api/v1/maps", tags=["maps"])
    maps: list[TileSource] = [*open_map_files(settings.maps)]  # They come first, since they need no internet.
    if url := settings.maps.url:
        maps.append(RemoteMap(url.get_secret_value(), settings.maps))
    # Browsers keep tiles, so another map must get another address.
    sources = {
        f"{index}-{crc32(source.description.model_dump_json().encode()):08x}": source
        for index, source in enumerate(maps, 1)
    }
    # Each map has threads of its own, so that a slow tile server holds up nothing else.
    threads = {name: CapacityLimiter(_THREADS_A_MAP) for name in sources}

    @routes.get("", response_model_exclude_none=True)
    def list_maps(_: Viewer) -> list[BaseMap]:
        """The base maps of the settings, in their order."""
        return [
            BaseMap(id=name, tiles=f"{routes.prefix}/{name}/{{z}}/{{x}}/{{y}}", **dict(source.description))
            for name, source in sources.items()
        ]

    @routes.get(
        "/{map}/{z}/{x}/{y}",
        response_class=Response,
        responses={
            200: {"content": {media_type: {} for media_type in _TILE_TYPES}},
            204: {"description": "A vector map has nothing here"},
        },
    )
    async def map_tile(_: Viewer, map: str, place: TilePath) -> Response:
        """One tile, with rows counted from the north."""
        if (source := sources.get(map)) is None:
            raise MissingError("there is no such map")
        if (tile := await to_thread.run_sync(source.tile, *place, limiter=threads[map])) is None:
            if source.description.type == "vector":
                return Response(status_code=204)
            raise MissingError("the map has no such tile")
        encoding = {"Content-Encoding": "gzip"} if tile.is_gzipped else {}
        headers = {"Cache-Control": "private, max-age=86400", **encoding}
        return Response(tile.content, headers=headers, media_type=tile.media_type)

    return routes
