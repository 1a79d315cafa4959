"""A base map from a tile server. Its address may hold a key, so neither pages nor errors show it."""

import logging
import time
from functools import lru_cache
from importlib.metadata import version

import httpx

from skysweep.core.errors import ServiceError
from skysweep.core.settings.maps import MapSettings
from skysweep.server.maps.source import Description, MapTile, picture_type

MAX_TILE_BYTES = 2**20

_TIMEOUT_S = 5.0
_BACKOFF_S = 10.0
_KEPT_TILES = 512

logging.getLogger("httpx").setLevel(logging.WARNING)  # httpx logs each address, which may hold a key.


class RemoteMap:
    """After a failure to connect it backs off, so that with no internet tiles fail at once."""

    def __init__(self, url: str, settings: MapSettings) -> None:
        self._url, self._retry_at = url, 0.0
        headers = {"User-Agent": f"Skysweep/{version('skysweep')}"}
        self._client = httpx.Client(headers=headers, timeout=_TIMEOUT_S)
        self._cached = lru_cache(_KEPT_TILES)(self._fetch)
        self.description = Description(
            name="Online map",
            type="raster",
            minzoom=0,
            maxzoom=settings.max_zoom,
            attribution=settings.attribution,
        )

    def tile(self, zoom: int, x: int, y: int) -> MapTile | None:
        return self._cached(zoom, x, y) if zoom <= self.description.maxzoom else None

    def _fetch(self, zoom: int, x: int, y: int) -> MapTile | None:
        if time.monotonic() < self._retry_at:
            raise ServiceError("the tile server of maps.url cannot be reached")
        url = self._url.format_map({"z": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y})
        try:
            with self._client.stream("GET", url) as reply:
                return _read(reply)
        except (httpx.HTTPError, httpx.InvalidURL):
            self._retry_at = time.monotonic() + _BACKOFF_S
            raise ServiceError("the tile server of maps.url cannot be reached") from None


def _read(reply: httpx.Response) -> MapTile | None:
    if reply.status_code in (204, 404):
        return None
    if reply.status_code != 200:
        raise ServiceError(f"the tile server of maps.url answers {reply.status_code}")
    content, deadline = b"", time.monotonic() + _TIMEOUT_S
    for part in reply.iter_bytes():
        if len(content := content + part) > MAX_TILE_BYTES:
            raise ServiceError(f"the tile server of maps.url sends a tile of over {MAX_TILE_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise ServiceError("the tile server of maps.url is too slow")
    if (media_type := picture_type(content)) is None:
        raise ServiceError("the tile server of maps.url sends something that is not a picture")
    return MapTile(content, media_type)
