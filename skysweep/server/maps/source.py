"""What every kind of base map has in common."""

import html
import re
from typing import Literal, NamedTuple, Protocol

from pydantic import BaseModel, Field

from skysweep.core.settings.maps import MAX_ZOOM
from skysweep.search.coverage.grid import Bounds

WORLD = (-180.0, -85.051129, 180.0, 85.051129)


class VectorLayer(BaseModel):
    id: str


class Description(BaseModel):
    name: str
    type: Literal["raster", "vector"]
    tile_size: int = 256
    minzoom: int = Field(ge=0, le=MAX_ZOOM)
    maxzoom: int = Field(ge=0, le=MAX_ZOOM)
    bounds: Bounds = WORLD
    attribution: str = Field(description="Plain text.")
    vector_layers: list[VectorLayer] | None = None


class MapTile(NamedTuple):
    content: bytes
    media_type: str
    is_gzipped: bool = False


class TileSource(Protocol):
    description: Description

    def tile(self, zoom: int, x: int, y: int) -> MapTile | None:
        """Rows count from the north. None where the map has no tile."""


def picture_type(content: bytes) -> str | None:
    """Tells the type from the bytes, since some files mix PNG and JPEG and a server may not be trusted."""
    starts = {
        "png": rb"\x89PNG",
        "jpeg": rb"\xff\xd8\xff",
        "webp": rb"(?s)RIFF....WEBP",
        "avif": rb"(?s)....ftypavi",
    }
    return next((f"image/{kind}" for kind, start in starts.items() if re.match(start, content)), None)


def plain_text(markup: object) -> str:
    """Strips the markup, since attributions are usually HTML."""
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", "", str(markup or "")[:5000])).split())
