import csv
import io
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree, html

from skysweep.geo.earth import Position, distance_m
from skysweep.search.exports import formats
from skysweep.search.exports.formats import all_exports, report
from skysweep.search.geoxml import Mark, gpx, kml
from skysweep.server.api.app import create_app
from tests.search.tracking.world import Pass, merge_all, unlocated
from tests.server.handoff.conftest import with_pictures
from tests.support import TOKEN

MARKUP = '<img src=x onerror="alert(1)"> & ]]>'
FORMULA = '=HYPERLINK("x");@SUM(1)'
FIJI = Position(-16.8, 180.0)


@pytest.fixture
def shift(desk):
    """One incident of each kind, on both sides of the 180th meridian."""
    names = "confirmed", "assigned", "alert", "rescued", "dismissed"
    ids = SimpleNamespace(**dict(zip(names, desk.find(5, FIJI, drone="-2+3\u00e9"), strict=True)))
    (ids.weak,) = desk.find(1, Position(-16.801, 180.0), drone="bravo", score=0.15, seconds=1)
    merge_all(desk.store, with_pictures([unlocated(0, [(500, 500)], score=0.95)]))
    ids.unlocated = ids.weak + 1
    desk.edit(ids.confirmed, "confirm")
    desk.edit(ids.confirmed, "note", text=f"{MARKUP}\n\x07\x1b{FORMULA}")
    desk.edit(ids.assigned, "assign", team=FORMULA)
    desk.edit(ids.rescued, "rescue")
    desk.edit(ids.dismissed, "dismiss", reason="own_team")
    ids.by_hand = desk.client.post("/api/v1/incidents", json={"latitude": -16.8, "longitude": 180}).json()[
        "id"
    ]
    desk.store.operation.change(name=MARKUP, time_zone="Pacific/Fiji")
    return ids


def test_a_new_file_is_listed_and_served(store, redis_settings, tmp_path, monkeypatch, request):
    (tmp_path / "count.py").write_text(
        "from skysweep.search.exports.formats import Export\n"
        "EXPORT = Export('count.txt', 'text/plain', 'A count', lambda now: b'%d' % len(now.incidents))\n"
    )
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    all_exports.cache_clear()
    request.addfinalizer(all_exports.cache_clear)
    http = TestClient(create_app(redis_settings), headers={"Authorization": f"Bearer {TOKEN}"})
    listed = http.get("/api/v1/exports").json()
    suffixes = [each["file_name"].partition(".")[2] for each in listed]
    assert suffixes == ["html", "gpx", "kml", "geojson", "csv", "txt"]
    assert listed[-1] == {"file_name": "count.txt", "media_type": "text/plain", "label": "A count"}
    assert http.get("/api/v1/exports/count.txt").text == "0"
    assert http.get("/api/v1/exports/other.txt").status_code == 422


def test_gpx_and_kml_follow_their_schemas(desk, shift, validate):
    validate(desk.export("incidents.gpx"), "gpx11.xsd")
    validate(desk.export("incidents.kml"), "ogckml22.xsd")
    rings = [[[0, 0], [3, 0], [0, 3], [0, 0]], [[1, 1], [1, 1.5], [1.5, 1], [1, 1]]]
    marks = [
        Mark("gap", [{"type": "MultiPolygon", "coordinates": [rings, rings]}]),
        Mark("pin", [{"type": "Point", "coordinates": [179.99999999, 0]}]),
    ]
    validate(gpx("", marks), "gpx11.xsd")
    validate(kml("", marks), "ogckml22.xsd")


def test_a_gps_unit_gets_only_those_to_walk_to(desk, shift):
    root = etree.fromstring(desk.export("incidents.gpx"))
    waypoints = {each.findtext("{*}name"): each for each in root.iterfind("{*}wpt")}
    people = {f"{number} PERSON" for number in (shift.confirmed, shift.assigned)}
    assert set(waypoints) == {*people, f"{shift.alert} UNCHECKED", f"{shift.by_hand} UNCHECKED"}
    assert f"so not shown: {shift.unlocated}." in root.findtext("{*}metadata/{*}desc")
    waypoint = waypoints[f"{shift.confirmed} PERSON"]
    written = Position(float(waypoint.get("lat")), float(waypoint.get("lon")))
    assert distance_m(written, desk.store.incident(shift.confirmed).position) < 0.02
    assert MARKUP in waypoint.findtext("{*}desc")


def test_kml_has_error_circles_and_balloons_of_plain_text(desk, shift):
    marks = {
        each.findtext("{*}name"): each
        for each in etree.fromstring(desk.export("incidents.kml")).iter("{*}Placemark")
    }
    assert {int(name.split()[0]) for name in marks}.isdisjoint({shift.weak, shift.dismissed, shift.rescued})
    assert marks[f"{shift.unlocated} UNCHECKED"].find(".//{*}Point") is None
    mark, place = marks[f"{shift.confirmed} PERSON"], desk.store.incident(shift.confirmed).place
    for pair in mark.findtext(".//{*}LinearRing/{*}coordinates").split():
        point = Position(*map(float, pair.split(",")[::-1]))
        assert distance_m(point, place.position) == pytest.approx(place.error_m, abs=0.05)
    balloon = html.fragment_fromstring(mark.findtext("{*}description"), create_parent="div")
    assert {each.tag for each in balloon} == {"br"}
    assert MARKUP in balloon.text_content()


@given(st.text(st.characters(), min_size=1))
def test_any_text_gives_well_formed_xml(text):
    for write in gpx, kml:
        root = etree.fromstring(write(text, [Mark(text, [{"type": "Point", "coordinates": [0, 0]}], text)]))
        assert [len(each.text) <= len(text) for each in root.iter("{*}name")] == [True, True]


def test_the_spreadsheet_has_everyone_and_no_formula(desk, shift):
    text = desk.export("incidents.csv").decode("utf-8-sig")
    rows = {int(row["id"]): row for row in csv.DictReader(io.StringIO(text))}
    assert set(rows) == set(vars(shift).values())
    assert rows[shift.assigned]["team"] == "'=HYPERLINK(\"x\");'@SUM(1)"
    assert rows[shift.assigned]["drones"] == "'-2+3\u00e9"
    assert float(rows[shift.alert]["latitude"]) == pytest.approx(-16.8, abs=1e-3)
    assert rows[shift.alert]["first_seen"] == "2001-09-09T13:46:40+12:00"
    assert (rows[shift.unlocated]["latitude"], rows[shift.unlocated]["mgrs"]) == ("", "")
    assert rows[shift.dismissed]["verdict"] == "Dismissed: own team"
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "@", "+"))]


def test_geojson_is_what_the_api_gives(desk, shift):
    exported = json.loads(desk.export("incidents.geojson"))
    assert exported["format_version"] == 1
    assert exported["features"] == desk.client.get("/api/v1/incidents").json()["features"]


def test_the_report_hands_over_the_shift(desk, shift):
    ring = [[179.999, -16.801], [179.9999, -16.801], [179.9999, -16.799], [179.999, -16.801]]
    area = {"type": "Polygon", "coordinates": [ring]}
    assert desk.client.post("/api/v1/areas", params={"name": "<b>Ridge"}, json=area).status_code == 201
    page = html.fromstring(desk.export("report.html", time_zone="Asia/Kathmandu").decode())
    text = " ".join(page.text_content().split())
    coordinates = desk.client.get(f"/api/v1/incidents/{shift.confirmed}").json()["properties"]["coordinates"]
    for expected in (
        *coordinates.values(),
        f"{shift.assigned} · Confirmed person, assigned to {FORMULA}",
        "Unreviewed alerts: 3",
        "Weak sightings, unreviewed: 1",
        f"No position, and so not on the map: {shift.unlocated}.",
        "Asia/Kathmandu (now UTC+05:45)",
        "2001-09-09 07:31",
        "<b>Ridge",
        "The cross is at -16.80000, 179.999",
        MARKUP,
    ):
        assert expected in text
    assert page.findtext(".//h1") == MARKUP
    assert len(page.findall(".//img")) == 2 * 4
    assert all(link.startswith(("data:image/", "#")) for _, _, link, _ in page.iterlinks())
    pins = page.xpath("//*[@id='chart']/text[not(@font-style)]")
    labelled = {each.text: float(each.get("x")) for each in pins}
    assert str(shift.dismissed) not in labelled
    assert 0 < labelled[str(shift.confirmed)] < labelled[str(shift.assigned)] < 1000


def test_a_long_report_says_what_it_leaves_out(desk, monkeypatch):
    monkeypatch.setitem(report.LIMITS, "alert", (1, 3))
    desk.find(7)
    page = html.fromstring(desk.export("report.html").decode())
    assert len(page.findall(".//article")) == 1
    assert len(page.xpath("//tr[th and td]")) == 2
    assert "4 more are in incidents.csv" in page.text_content()


@pytest.mark.parametrize(("group", "score"), [("alert", 0.8), ("weak", 0.15), ("dismissed", 0.8)])
def test_a_note_reaches_the_report_whatever_its_rank(desk, monkeypatch, group, score):
    monkeypatch.setitem(report.LIMITS, group, (0, 2))
    numbers = desk.find(6, score=score)
    for number in numbers if group == "dismissed" else []:
        desk.edit(number, "dismiss", reason="other")
    desk.edit(numbers[-1], "note", text=MARKUP)
    text = html.fromstring(desk.export("report.html").decode()).text_content()
    assert MARKUP in text
    assert "3 more are in incidents.csv" in text


def test_the_position_that_a_merge_did_not_keep_is_in_every_file(desk):
    (alert,) = desk.find(1)
    guess = desk.client.post("/api/v1/incidents", json={"latitude": 43.5004, "longitude": 16.4}).json()
    desk.edit(alert, "merge", into=guess["id"])
    for name in "incidents.gpx", "incidents.kml", "incidents.csv", "report.html":
        assert b"Also placed by hand at 43.50040, 16.40000, within 10 m: 47 m away" in desk.export(name)
    (feature,) = json.loads(desk.export("incidents.geojson"))["features"]
    assert [each["coordinates"] for each in feature["properties"]["other_positions"]] == [[16.4, 43.5004]]


def test_simulated_people_are_marked_in_every_file(desk):
    looks = Pass("demo", seconds=2).looks([(0, 0)])
    merge_all(
        desk.store,
        (replace(each, recording=each.recording.model_copy(update={"simulated": True})) for each in looks),
    )
    for name in "incidents.gpx", "incidents.kml":
        assert b"<name>SIM 1 UNCHECKED</name>" in desk.export(name)
    assert b"This holds simulated flights" in desk.export("report.html")


def test_an_empty_operation_exports_and_a_wrong_request_is_refused(desk):
    assert all(desk.export(name) for name in all_exports())
    answer = desk.client.get("/api/v1/exports/report.html", params={"time_zone": "../Mars"})
    assert (answer.status_code, "IANA" in answer.json()["detail"]) == (422, True)
    assert desk.client.get("/api/v1/exports/incidents.pdf").status_code == 422
