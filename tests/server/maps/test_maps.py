import gzip
import json
import socket
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
import uvicorn
from click.testing import CliRunner
from fastapi.testclient import TestClient
from pmtiles.tile import Compression, TileType, zxy_to_tileid
from pmtiles.writer import write as write_pm

from skysweep.cli import doctor
from skysweep.core.errors import InputError
from skysweep.core.running import advertise
from skysweep.core.settings import load_settings
from skysweep.core.settings.maps import MapSettings
from skysweep.search.coverage.area_files import read_areas
from skysweep.search.coverage_map.areas import add_areas
from skysweep.server.api.app import create_app
from skysweep.server.maps.files import MapFile
from tests.geo.test_terrain import write as write_terrain
from tests.search.coverage.test_area_files import polygon
from tests.support import TOKEN, wait_for

CREDIT = '<a href="https://example.org">&copy; Survey office</a>'
LAYERS = [{"id": "roads", "fields": {}}]
ALPS = 14, 8624, 5795
"""The tile that holds 46.5° N, 9.5° E."""


def picture(level, side_px=256):
    return cv2.imencode(".png", np.full((side_px, side_px, 3), level, np.uint8))[1].tobytes()


def write_mbtiles(path, tiles, vector=False):
    metadata = {"name": "Topo", "attribution": CREDIT, "bounds": "9,46,10,47", "maxzoom": "22"}
    metadata |= {"json": json.dumps({"vector_layers": LAYERS})} if vector else {}
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE metadata (name, value)")
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        database.executemany("INSERT INTO metadata VALUES (?, ?)", metadata.items())
        rows = [(z, x, 2**z - 1 - y, content) for (z, x, y), content in tiles.items()]
        database.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", rows)
    return path


def write_pmtiles(path, tiles, vector=False, compression=Compression.GZIP):
    header = {
        "tile_type": TileType.MVT if vector else TileType.PNG,
        "tile_compression": compression if vector else Compression.NONE,
        **{"min_lon_e7": 9 * 10**7, "min_lat_e7": 46 * 10**7, "max_lon_e7": 10**8, "max_lat_e7": 47 * 10**7},
        **{"center_zoom": 14, "center_lon_e7": 0, "center_lat_e7": 0},
    }
    with write_pm(path) as writer:
        for number, content in sorted((zxy_to_tileid(*place), each) for place, each in tiles.items()):
            writer.write_tile(number, content)
        writer.finalize(header, {"name": "Topo", "attribution": CREDIT, "vector_layers": LAYERS})
    return path


def serve(redis_settings, **maps):
    app = create_app(redis_settings.model_copy(update={"maps": MapSettings(**maps)}))
    client = TestClient(app, headers={"Authorization": f"Bearer {TOKEN}"})
    (listed,) = client.get("/api/v1/maps").json()
    return listed, lambda z, x, y: client.get(listed["tiles"].format(z=z, x=x, y=y))


@pytest.mark.parametrize("write", [write_mbtiles, write_pmtiles])
def test_raster_files(redis_settings, tmp_path, write):
    tiles = {ALPS: picture(1), (13, 4312, 2897): picture(2)}
    listed, get = serve(redis_settings, files=[write(tmp_path / "my map #1?.bin", tiles)])
    del listed["id"]
    assert listed | {"tiles": ""} == {
        **{"name": "Topo", "type": "raster", "tile_size": 256, "minzoom": 13, "maxzoom": 14, "tiles": ""},
        **{"bounds": [9, 46, 10, 47], "attribution": "© Survey office"},
    }
    assert {place: get(*place).content for place in tiles} == tiles
    assert (get(*ALPS).headers["content-type"], get(14, 1, 1).status_code) == ("image/png", 404)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("write", [write_mbtiles, write_pmtiles])
def test_vector_files(redis_settings, tmp_path, write):
    write(tmp_path / f"roads.{write.__name__[-7:]}", {ALPS: gzip.compress(b"\x1a\x00")}, vector=True)
    listed, get = serve(redis_settings, files=[tmp_path])
    assert (listed["type"], listed["vector_layers"]) == ("vector", [{"id": "roads"}])
    assert (get(*ALPS).content, get(14, 1, 1).status_code) == (b"\x1a\x00", 204)


def test_pmtiles_with_leaf_directories(tmp_path):
    rng = np.random.default_rng(0)
    places = np.unique(rng.integers(0, 2**14, (9000, 2)), axis=0).tolist()
    tiles = {(14, x, y): f"{x} {y}".encode() for x, y in places}
    path = write_pmtiles(tmp_path / "large.pmtiles", tiles, vector=True)
    assert int.from_bytes(path.read_bytes()[48:56], "little") > 0
    opened = MapFile(path)
    assert all(opened.tile(*place).content == tiles[place] for place in list(tiles)[::50])


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


BAD_FILES = {
    "no such file": lambda path: None,
    "is empty": lambda path: path.touch(),
    "not an MBTiles or PMTiles": lambda path: path.write_text("<html>Not found</html>"),
    "cut short": lambda path: cut(write_pmtiles(path, {ALPS: picture(1)}), -50),
    "damaged": lambda path: cut(write_mbtiles(path, {ALPS: picture(1)}), 5000),
    "unknown kind": lambda path: path.write_bytes(b"PMTiles\x03"),
    "no such table": lambda path: sqlite3.connect(path).execute("CREATE TABLE other (a)").connection.close(),
    "holds no tiles": lambda path: write_mbtiles(path, {}),
    "neither pictures": lambda path: write_mbtiles(path, {ALPS: b"heights"}),
    "make it with gzip": lambda path: write_pmtiles(path, {ALPS: b"x"}, True, Compression.ZSTD),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line(tmp_path, cause):
    BAD_FILES[cause](tmp_path / "map")
    with pytest.raises(InputError, match=rf"^\S+/map: .*{cause}.*\Z"):
        MapFile(tmp_path / "map")


@pytest.fixture
def tile_server():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            replies = {
                "1": (200, picture(1)),
                "2": (404, b""),
                "3": (403, b"secret"),
                "4": (200, b"<p>secret"),
            }
            status, content = replies[self.path[1]]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server, asked
        server.shutdown()


def test_a_tile_url_goes_through_the_server_and_keeps_its_key(redis_settings, tile_server, caplog):
    server, asked = tile_server
    caplog.set_level("INFO")
    url = f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{-y}}.png?key=secret"
    listed, get = serve(redis_settings, url=url, attribution="© Survey office")
    assert [get(1, 0, 0).content for _ in range(2)] == [picture(1)] * 2
    assert asked == [("/1/0/1.png?key=secret", None)]
    replies = [get(zoom, 0, 0) for zoom in (2, 3, 4)]
    server.shutdown()
    server.server_close()
    replies.append(get(1, 1, 1))
    assert [each.status_code for each in replies] == [404, 503, 503, 503]
    assert "secret" not in str([listed, caplog.text, *(each.text for each in replies)])


@pytest.mark.parametrize(
    ("url", "attribution", "cause"),
    [
        ("https://example.org/{z}/{x}/{y}?k=secret", "", "needs maps.attribution"),
        ("https://{s}.example.org/{z}/{x}/{y}?k=secret", "Us", "no {s}"),
        ("https://example.org/{z}/{x}?k=secret", "Us", "must hold"),
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url, attribution, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load_settings(maps={"url": url, "attribution": attribution})
    assert "secret" not in str(raised.value)


def test_doctor_names_the_ground_that_maps_and_terrain_miss(tmp_path, monkeypatch):
    monkeypatch.setattr("skysweep.lab.doctor.checks.run_checks", lambda *_: [])
    files = ["--map", write_mbtiles(tmp_path / "topo.mbtiles", {ALPS: picture(1)})]
    files += ["--terrain", write_terrain(tmp_path / "dem.tif")]

    def examine(east, *options):
        area = tmp_path / "valley.geojson"
        area.write_text(polygon([[9.499, 46.4995], [east, 46.4995], [east, 46.5005], [9.499, 46.5005]]))
        arguments = ["--data-dir", tmp_path, "--area", area, *options]
        result = CliRunner().invoke(doctor.command, list(map(str, arguments)), catch_exceptions=False)
        return result.exit_code, [" ".join(line.split()) for line in result.output.splitlines()[1:3]]

    status, (maps, terrain) = examine(9.501, *files)
    assert (status, maps) == (0, "ok Map of valley.geojson: covered, to zoom 14 at least")
    assert terrain.startswith("ok Terrain of valley.geojson: covered, from 951 to")
    status, (maps, terrain) = examine(9.531, *files)
    assert (status, maps[:7], terrain[:7]) == (1, "MISSING", "MISSING")
    assert "longitude 9.514" in maps
    assert "about 50% of it" in terrain
    assert terrain.endswith("to 9.5310); SRTM has them in N46E009.hgt")
    status, (maps, terrain) = examine(9.501)
    assert (status, maps[-10:], terrain[-14:]) == (1, "--map FILE", "--terrain FILE")


def test_doctor_checks_the_areas_and_files_of_the_running_server(
    redis_settings, store, tmp_path, monkeypatch
):
    monkeypatch.setattr("skysweep.lab.doctor.checks.run_checks", lambda *_: [])
    for name, west in ("Valley", 9.499), ("Ridge", 9.6):
        ring = [[west, 46.4995], [west + 0.002, 46.4995], [west, 46.5005]]
        add_areas(store, [(name, read_areas(polygon(ring).encode()).areas[0][1])])
    maps = MapSettings(files=[write_pmtiles(tmp_path / "topo.pmtiles", {ALPS: picture(1)})])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = {"port": listener.getsockname()[1], "data_dir": tmp_path, "maps": maps}
        settings = redis_settings.model_copy(update=place)
        server = uvicorn.Server(uvicorn.Config(create_app(settings), log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_for(lambda: server.started)
            with advertise(settings):
                output = CliRunner().invoke(doctor.command, ["--data-dir", str(tmp_path)]).output
        finally:
            server.should_exit = True
            thread.join()
    assert "ok        Map of Valley" in output
    assert "MISSING   Map of Ridge: no map file has close-up tiles for any of it" in output
