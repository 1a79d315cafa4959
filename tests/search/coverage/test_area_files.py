import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.errors import InputError
from skysweep.search.coverage.area_files import read_areas

SQUARE = [[16.0, 43.0], [16.01, 43.0], [16.01, 43.01], [16.0, 43.01], [16.0, 43.0]]
HOLE = [[16.002, 43.002], [16.004, 43.002], [16.004, 43.004], [16.002, 43.004], [16.002, 43.002]]
TRAIL = [[16.1, 43.0], [16.11, 43.01], [16.12, 43.0], [16.13, 43.02]]
WHOLE = shapely.Polygon(SQUARE)
HOLED = shapely.Polygon(SQUARE, [HOLE])


def polygon(*rings):
    return json.dumps({"type": "Polygon", "coordinates": np.array(rings).tolist()})


def feature(title, kind, coordinates):
    geometry = kind and {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "id": title, "geometry": geometry, "properties": {"title": title}}


def kml_ring(ring, comma=","):
    points = "\n\t".join(f"{x}{comma}{y}{comma}0" for x, y in ring)
    return f"<LinearRing><coordinates>\n\t{points} \n</coordinates></LinearRing>"


def gpx(*paths):
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="1" lon="2"/>{"".join(paths)}</gpx>'


def gpx_points(tag, ring):
    return "".join(f'<{tag} lat="{y}" lon="{x}"><ele>3</ele></{tag}>' for x, y in ring)


def track(*segments):
    inner = "".join(f"<trkseg>{gpx_points('trkpt', each)}</trkseg>" for each in segments)
    return f"<trk><name>Žrnovnica</name>{inner}</trk>"


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for suffix, content in files.items():
            archive.writestr(f"doc.{suffix}", content)
    return buffer.getvalue()


CALTOPO = json.dumps(
    {
        "type": "FeatureCollection",
        "features": [
            feature("Folder", None, None),
            feature("Last seen", "Point", [16, 43, 0, 0]),
            feature("Trail", "LineString", TRAIL),
            feature("Žrnovnica", "Polygon", [[[*point, 0, 0] for point in ring] for ring in (SQUARE, HOLE)]),
        ],
    },
    ensure_ascii=False,
)
KML = f"""<kml xmlns="http://earth.google.com/kml/2.1"><Document><name>Map</name><Folder>
<Placemark><name>Pin</name><Point><coordinates>16,43,0</coordinates></Point></Placemark>
<Placemark><name><![CDATA[Žrnovnica]]></name><MultiGeometry><Polygon><tessellate>1</tessellate>
<outerBoundaryIs>{kml_ring(SQUARE)}</outerBoundaryIs><innerBoundaryIs>{kml_ring(HOLE, ", ")}</innerBoundaryIs>
</Polygon></MultiGeometry></Placemark></Folder></Document></kml>"""
FILES = {
    "caltopo": (CALTOPO, HOLED, 1),
    "kml": (KML, HOLED, 0),
    "track beside a trail": (gpx(track(TRAIL), track(SQUARE)), WHOLE, 1),
    "track with a pause": (gpx(track(SQUARE[:2], SQUARE[2:])), WHOLE, 0),
    "track with a hole": (gpx(track(HOLE, SQUARE)), HOLED, 0),
    "route of corners": (
        gpx(f"<rte><name>Žrnovnica</name>{gpx_points('rtept', SQUARE[:4])}</rte>"),
        WHOLE,
        0,
    ),
}


def only_shape(content):
    ((_, shape),) = read_areas(content.encode()).areas
    return shape


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FILES)
def test_files_as_programs_save_them(kind, encoding):
    content, expected, skipped = FILES[kind]
    imported = read_areas(content.replace("\n", "\r\n").encode(encoding))
    ((name, shape),) = imported.areas
    assert (name, imported.skipped) == ("Žrnovnica", skipped)
    assert shape.equals(expected)


def test_kmz():
    assert read_areas(zipped(png="icon", kml=KML)).areas[0][1].equals(HOLED)


def test_a_ring_that_crosses_itself_keeps_all_that_it_goes_round():
    bow = only_shape(polygon([SQUARE[0], SQUARE[2], SQUARE[1], SQUARE[3]]))
    assert bow.area == pytest.approx(WHOLE.area / 2)
    star = [[16 + np.sin(turn) / 100, 43 + np.cos(turn) / 100] for turn in np.arange(5) * np.pi * 0.8]
    assert only_shape(polygon(star)).contains(shapely.Point(16, 43))


@pytest.mark.parametrize(("west", "east"), [(179.99, -179.99), (179.99, 180.01), (-180.01, -179.99)])
def test_the_date_line_is_crossed_the_short_way(west, east):
    outer = [[west, -17], [east, -17], [east, -16.99], [west, -16.99]]
    hole = [[-179.996, -16.996], [-179.994, -16.996], [-179.994, -16.994], [-179.996, -16.994]]
    shape = only_shape(polygon(outer, hole))
    assert (len(shape.geoms), shape.bounds[::2]) == (2, (-180, 180))
    assert shape.area == pytest.approx(0.02 * 0.01 - 0.002**2)
    assert only_shape(shapely.to_geojson(shape)).equals(shape)


@given(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=3, max_size=25),
    st.sampled_from([(16, 43), (180, -17), (-70, -55)]),
)
def test_any_scribble_gives_a_sound_shape_with_all_of_its_inside(steps, origin):
    ring = np.array(steps) / 1000 + origin
    inside = shapely.make_valid(shapely.Polygon([*ring, ring[0]])).area
    if inside < 1e-9:
        return
    shape = only_shape(polygon(ring))
    assert shape.is_valid
    assert all(part.exterior.is_ccw for part in shape.geoms)
    assert inside - 1e-8 <= shape.area <= shapely.MultiPoint(ring).convex_hull.area + 1e-8


@given(
    st.sampled_from([CALTOPO.encode(), KML.encode(), gpx(track(SQUARE)).encode(), zipped(kml=KML)]), st.data()
)
def test_damaged_files_are_read_or_refused(content, data):
    for _ in range(10):
        start, length = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 12))
        put = data.draw(st.sampled_from([b"", b"null", b"[]", b"9", b"-", b"NaN", b'"', b"\xff"]))
        with suppress(InputError):
            areas = read_areas(content[:start] + put + content[start + length :]).areas
            assert all(shape.is_valid and shape.area for _, shape in areas)


def circle(count):
    turns = np.linspace(0, 2 * np.pi, count)
    return np.column_stack([16 + np.cos(turns) / 10, 43 + np.sin(turns) / 10]).round(6)


REFUSED = {
    "is empty": b" \n",
    "expected GeoJSON, KML": b"name,lat,lon",
    "not a GeoJSON geometry": b'{"type": "Topology"}',
    "not text": b"[" * 100_000,
    "no area in it": json.dumps(feature("Trail", "LineString", TRAIL)),
    "WGS 84": polygon(np.array(SQUARE) * 1e5),
    "nan, 43": polygon([[np.nan, 43], *SQUARE]),
    "two numbers": polygon([[16], [17], [18]]),
    "limit is 200 km": polygon([[10, 40], [20, 40], [20, 45]]),
    "over 20,000 points": polygon(circle(20_001)),
    "too tangled": polygon(np.random.default_rng(0).permutation(circle(15_000))),
    "over 500 areas": json.dumps({"features": [feature("", "Polygon", [SQUARE])] * 501}),
    "3,000 lines": json.dumps({"type": "MultiLineString", "coordinates": [TRAIL] * 3001}),
    "tangled": polygon(*((np.array(SQUARE) - HOLE[0]) * (2 - n / 300) + HOLE[0] for n in range(300))),
    "declares entities": '<!DOCTYPE kml [<!ENTITY a "b">]><kml>&a;</kml>',
    "not valid XML": KML[:-20],
    "holds no KML": zipped(shp="shapes"),
    "KML in the file is over": zipped(kml=" " * 2**23),
    "damaged": zipped(kml=KML)[:-40],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    content = REFUSED[cause]
    with pytest.raises(InputError, match=cause):
        read_areas(content if isinstance(content, bytes) else content.encode())


def test_the_largest_outline_is_read():
    assert only_shape(polygon(circle(20_000))).area == pytest.approx(np.pi / 100, rel=1e-4)
