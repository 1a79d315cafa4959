"""Base maps in MBTiles and PMTiles files."""

import io
import json
import sqlite3
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from pmtiles import reader as untyped_reader
from pmtiles import tile as pm

from skysweep.core.errors import InputError, raise_error
from skysweep.core.files import find_files, printable, require_content
from skysweep.core.settings.maps import MapSettings
from skysweep.server.maps.source import WORLD, Description, MapTile, picture_type, plain_text

_SUFFIXES = (".mbtiles", ".pmtiles")
_VECTOR_TYPE = "application/vnd.mapbox-vector-tile"
_DIRECTORY_DEPTH = 4
_DAMAGE = (
    *(sqlite3.Error, zlib.error, struct.error, pm.SpecVersionUnsupported),
    *(EOFError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError),
)


class _Archive(NamedTuple):
    read: Callable[[int, int, int], bytes | None]
    first_tile: bytes
    metadata: dict[str, Any]
    """Its keys are those of TileJSON."""


class MapFile:
    """Any number of threads may share one."""

    def __init__(self, path: Path) -> None:
        require_content(path)
        self._path = path
        with self._errors():
            with path.open("rb") as file:
                start = file.read(16)
            if not start.startswith((b"SQLite format 3", b"PMTiles")):
                raise InputError(f"{path}: not an MBTiles or PMTiles file")
            self._read, first, metadata = (_pmtiles if start.startswith(b"PM") else _mbtiles)(path)
            is_raster = picture_type(first) is not None
            if not is_raster and not metadata.get("vector_layers"):
                raise InputError(f"{path}: its tiles are neither pictures, nor vectors with `vector_layers`")
            self.description = Description(
                name=plain_text(metadata.get("name")) or printable(path.stem),
                type="raster" if is_raster else "vector",
                # Sharper tiles show the same ground as those of 256 px, and vectors are drawn at 512.
                tile_size=min(Image.open(io.BytesIO(first)).width, 512) if is_raster else 512,
                minzoom=metadata["minzoom"],
                maxzoom=metadata["maxzoom"],
                bounds=_checked_bounds(metadata["bounds"]),
                attribution=plain_text(metadata.get("attribution")),
                vector_layers=None if is_raster else metadata["vector_layers"],
            )

    def tile(self, zoom: int, x: int, y: int) -> MapTile | None:
        with self._errors():
            if not (content := self._read(zoom, x, y)):
                return None
            if self.description.type == "vector":
                return MapTile(content, _VECTOR_TYPE, content.startswith(b"\x1f\x8b"))
            return MapTile(content, picture_type(content) or "application/octet-stream")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise InputError(f"{self._path}: {error.strerror}") from error
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0][:100] or type(error).__name__
            raise InputError(f"{self._path}: the map is damaged, or of an unknown kind ({cause})") from error


def open_map_files(settings: MapSettings) -> list[MapFile]:
    """Raises `InputError` for one that cannot be used."""
    return [MapFile(path) for path in find_files(settings.files, _SUFFIXES, raise_error)]


def _checked_bounds(bounds: list[float]) -> tuple[float, float, float, float]:
    """Widens doubtful bounds to the whole world, since the map asks for no tile outside them."""
    west, south, east, north = bounds if len(bounds) == 4 else WORLD
    if not -90 <= south < north <= 90:
        return WORLD
    return (west, south, east, north) if -180 <= west < east <= 180 else (-180, south, 180, north)


def _mbtiles(path: Path) -> _Archive:
    # The file is opened as immutable, so that a read-only card works and nothing is left beside it.
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    database, lock = sqlite3.connect(uri, uri=True, check_same_thread=False), threading.Lock()

    def one(query: str, *values: int) -> Any:
        with lock:
            return (database.execute(query, values).fetchone() or [None])[0]

    def read(zoom: int, x: int, y: int) -> Any:
        query = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
        return one(query, zoom, x, 2**zoom - 1 - y)

    if not (first := one("SELECT tile_data FROM tiles WHERE length(tile_data) > 0 LIMIT 1")):
        raise InputError(f"{path}: the map holds no tiles")
    metadata = dict(database.execute("SELECT name, value FROM metadata"))
    metadata |= {
        "vector_layers": json.loads(metadata.get("json") or "{}").get("vector_layers"),
        "bounds": [float(each) for each in metadata["bounds"].split(",")] if metadata.get("bounds") else [],
        # The zooms in the metadata are optional, and often stale.
        "minzoom": one("SELECT min(zoom_level) FROM tiles"),
        "maxzoom": one("SELECT max(zoom_level) FROM tiles"),
    }
    return _Archive(read, first, metadata)


def _pmtiles(path: Path) -> _Archive:
    library: Any = untyped_reader
    with path.open("rb") as file:
        stored = library.MmapSource(file)
    reader = library.Reader(stored)
    header = reader.header()
    if header["tile_data_offset"] + header["tile_data_length"] > path.stat().st_size:
        raise InputError(f"{path}: the file is cut short: copy or download it again")
    if header["tile_compression"] in (pm.Compression.BROTLI, pm.Compression.ZSTD):
        raise InputError(f"{path}: its tiles use Brotli or Zstandard: make it with gzip")
    if header["tile_type"] == pm.TileType.MLT:
        raise InputError(f"{path}: its vector tiles are MLT: make it with MVT")
    root = header["root_offset"], header["root_length"]

    # The library's reader parses each directory again for every tile, which in a large file is slow.
    @lru_cache(64)
    def directory(offset: int, length: int) -> Any:
        return pm.deserialize_directory(stored(offset, length))

    def read(zoom: int, x: int, y: int) -> Any:
        place, number = root, pm.zxy_to_tileid(zoom, x, y)
        for _ in range(_DIRECTORY_DEPTH):
            if (entry := pm.find_tile(directory(*place), number)) is None:
                break
            if entry.run_length:
                return stored(header["tile_data_offset"] + entry.offset, entry.length)
            place = header["leaf_directory_offset"] + entry.offset, entry.length
        return None

    if (first := next(library.traverse(stored, header, *root), None)) is None:
        raise InputError(f"{path}: the map holds no tiles")
    bounds = [header[f"{side}_e7"] / 1e7 for side in ("min_lon", "min_lat", "max_lon", "max_lat")]
    extent = {"minzoom": header["min_zoom"], "maxzoom": header["max_zoom"], "bounds": bounds}
    return _Archive(read, first[1], (reader.metadata() if header["metadata_length"] else {}) | extent)
