"""Base maps of one tile each."""

import io
import json
import sqlite3
from contextlib import closing

from PIL import Image

CREDIT = "© <b>Survey</b> &lt;office&gt;"


def _field(number, content):
    """Of a protobuf message, under 128 bytes long."""
    return bytes([number << 3 | 2, len(content)]) + content


def _layer(name):
    """Version 2, with an extent of 32 and one polygon that fills it."""
    square = _field(4, bytes([9, 0, 0, 26, 64, 0, 0, 64, 63, 0, 15]))
    return _field(3, bytes([120, 2, 40, 32]) + _field(1, name) + _field(2, bytes([24, 3]) + square))


def _write(path, tile, **metadata):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        database.executemany("INSERT INTO metadata VALUES (?, ?)", metadata.items())
        database.execute("INSERT INTO tiles VALUES (12, 2234, 2598, ?)", [tile])  # It holds world.SPLIT.
    return path


def write_maps(folder):
    Image.new("RGB", (256, 256), (0, 200, 0)).save(png := io.BytesIO(), "PNG")
    layers = json.dumps({"vector_layers": [{"id": name} for name in ("water", "roads", "places")]})
    return [
        _write(folder / "photo.mbtiles", png.getvalue(), attribution=CREDIT),
        _write(folder / "topo.mbtiles", _layer(b"water"), json=layers),
    ]
