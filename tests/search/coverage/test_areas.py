import json

import numpy as np
import pytest
import shapely
from lxml import etree

from skysweep.geo.earth import Position, offset_to_position
from skysweep.search.coverage.area_files import MAX_FILE_BYTES, read_areas
from skysweep.search.coverage.grid import cell_size_m
from skysweep.search.coverage_map import gaps as gap_finding
from skysweep.search.store import keys
from tests.search.coverage.flying import cover, patch
from tests.search.coverage.test_area_files import SQUARE, feature, polygon
from tests.search.tracking.world import SPLIT

PLACES = [SPLIT, Position(-16.8, 180.0), Position(-54.8, -68.3)]


def add_square(client, centre=SPLIT, side_m=1000, name="North"):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    ring = [offset_to_position(centre, *np.multiply(each, side_m / 2)).to_coordinates() for each in corners]
    reply = client.post("areas", params={"name": name}, content=polygon(ring))
    assert reply.status_code == 201
    return reply.json()["features"][0]


def share(client):
    return client.get("areas").json()["features"][0]["properties"]["covered_share"]


def shape_in(content):
    return shapely.union_all([shape for _, shape in read_areas(content).areas])


@pytest.mark.parametrize("place", PLACES)
def test_the_share_and_the_gaps_add_up_to_the_area(client, store, place):
    area = add_square(client, place)
    assert area["properties"] == {
        "id": 1,
        "name": "North",
        "area_ha": pytest.approx(100, 1e-4),
        "covered_share": 0,
    }
    cover(store, patch(0.2, (600, 600), place))
    assert share(client) == 0
    cover(store, patch(0.7, (100, 100), place))
    assert share(client) == pytest.approx(np.prod(cell_size_m(place.latitude)) / 100, abs=2e-4)
    gaps = client.get("areas/1/gaps.geojson")
    left_ha = sum(each["properties"]["area_ha"] for each in gaps.json()["features"])
    assert left_ha == pytest.approx(100 * (1 - share(client)), abs=0.02)
    for suffix in "kml", "gpx":
        assert shape_in(client.get(f"areas/1/gaps.{suffix}").content).area == pytest.approx(
            shape_in(gaps.content).area, rel=1e-6
        )
    assert not shape_in(gaps.content).intersects(shapely.Point(place[::-1]))
    cover(store, patch(0.7, (600, 600), place))
    assert (share(client), client.get("areas/1/gaps.geojson").json()["features"]) == (1, [])


@pytest.mark.parametrize(("suffix", "schema"), [("kml", "ogckml22.xsd"), ("gpx", "gpx11.xsd")])
def test_gaps_validate_and_names_stay_text(client, store, shared_data, suffix, schema):
    validator = etree.XMLSchema(file=shared_data / "schemas" / schema)
    add_square(client, PLACES[1], name='=<b>"A" & \x07B</b>')
    for cells, count in ((30, 30), 2), ((600, 600), 0):
        cover(store, patch(0.7, cells, PLACES[1]))
        document = etree.fromstring(client.get(f"areas/1/gaps.{suffix}").content)
        validator.assertValid(document)
        names = [each.text for each in document.iter("{*}name")]
        assert (names[0], len(names)) == ('Gaps in =<b>"A" & \ufffdB</b>', 1 + count)


def test_smoothing_ragged_gaps_loses_none_of_them(client, store, monkeypatch):
    add_square(client, side_m=300)
    ragged = patch(0.7, (100, 100))
    ragged.qualities[np.random.default_rng(0).random((100, 100)) < 0.04] = 0
    cover(store, ragged)
    exact = client.get("areas/1/gaps.geojson").json()["features"]
    monkeypatch.setattr(gap_finding, "MAX_GAP_CORNERS", 300)
    smooth = shape_in(client.get("areas/1/gaps.geojson").content)
    assert len(exact) > 200
    assert shapely.get_num_coordinates(smooth) <= 400
    smooth = smooth.buffer(2e-7)
    assert all(smooth.covers(shapely.geometry.shape(each["geometry"])) for each in exact)


def test_areas_are_named_numbered_and_deleted(client, store):
    features = [feature(title, "Polygon", [SQUARE]) for title in ("Ridge", "")]
    client.post("areas", content=json.dumps({"type": "FeatureCollection", "features": features}))
    assert [each["properties"]["name"] for each in client.get("areas").json()["features"]] == [
        "Ridge",
        "Area 2",
    ]
    assert [client.delete("areas/2").status_code for _ in range(2)] == [204, 404]
    assert client.get("areas/2/gaps.kml").json() == {"detail": "there is no area 2"}
    assert add_square(client)["id"] == 3
    assert [fields[b"type"] for _, fields in store.redis.xrange(keys.EVENTS)] == [b"area"] * 3


def test_a_refused_file_adds_nothing(client, monkeypatch):
    good, bad = feature("", "Polygon", [SQUARE]), feature("", "Polygon", [[[500, 0], *SQUARE]])
    assert client.post("areas", content=json.dumps({"features": [good, bad]})).status_code == 422
    assert client.post("areas", content=b" " * (MAX_FILE_BYTES + 1)).status_code == 413
    monkeypatch.setattr("skysweep.search.coverage_map.areas.MAX_AREAS", 1)
    assert client.post("areas", content=json.dumps({"features": [good, good]})).status_code == 409
    assert client.get("areas").json()["features"] == []
