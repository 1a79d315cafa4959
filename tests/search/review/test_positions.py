"""Which position a merge keeps, and what becomes of the other."""

import pytest
from msgspec import structs
from pydantic import TypeAdapter

from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.search.incidents.feature import to_feature
from skysweep.search.review.detail import IncidentDetail
from skysweep.search.store import keys
from tests.search.review.test_edits import hover
from tests.search.tracking.world import SPLIT, merge_all, unlocated

EITHER_WAY = pytest.mark.parametrize(("source", "target"), [(1, 2), (2, 1)])


def north(metres):
    return offset_to_position(SPLIT, 0, metres)


def places(store, number):
    """Metres north of the marker, and of each other position with its source."""
    incident = store.incident(number)
    others = to_feature(incident)["properties"].get("other_positions", [])
    return round(distance_m(SPLIT, incident.position)), [
        (each["source"], round(distance_m(SPLIT, Position(*each["coordinates"][::-1])))) for each in others
    ]


@EITHER_WAY
@pytest.mark.parametrize(
    ("north_m", "error_m", "expected"),
    [
        (45, 10, (0, [("hand", 45)])),
        (45, 1, (0, [("hand", 45)])),
        (2, 10, (0, [("hand", 2)])),
        (2, 1, (2, [("drones", 0)])),
    ],
)
def test_a_report_and_an_alert(store, desk, source, target, north_m, error_m, expected):
    merge_all(store, hover(people_m=[(0, 0)]))
    desk.add(*north(north_m), error_m=error_m)
    desk.edit(source, "merge", into=target)
    assert places(store, target) == expected
    kept = north(expected[0])
    assert len(desk.find(latitude=kept.latitude, longitude=kept.longitude, radius_m=1)) == 1
    TypeAdapter(IncidentDetail).validate_json(desk.http.get("/api/v1/incidents/1").content)
    desk.edit(target, "undo")
    assert (places(store, 1), places(store, 2)) == ((0, []), (north_m, []))


def test_a_stored_report_that_does_not_say_it_is_one(store, desk):
    merge_all(store, hover(people_m=[(0, 0)]))
    desk.add(*north(45))
    report = store.incident(2)
    pin = type(report.review.pin)(north(45), 10.0)
    report.review = structs.replace(report.review, pin=pin)
    store.redis.hset(keys.INCIDENTS, 2, report.encode())
    desk.edit(1, "merge", into=2)
    assert places(store, 2) == (0, [("hand", 45)])


@EITHER_WAY
def test_a_correction_of_the_drones_outweighs_a_report(store, desk, source, target):
    merge_all(store, hover(people_m=[(0, 0)]))
    desk.edit(1, "move", **north(20)._asdict())
    desk.add(*north(45), error_m=3)
    desk.edit(source, "merge", into=target)
    assert places(store, target) == (20, [("drones", 0), ("hand", 45)])


@EITHER_WAY
def test_of_two_reports_the_closer_radius_is_kept(store, desk, source, target):
    desk.add(*north(100), error_m=200)
    desk.add(*north(45))
    desk.edit(source, "merge", into=target)
    assert places(store, target) == (45, [("hand", 100)])


def test_a_report_places_someone_unlocated_until_a_drone_does(store, desk):
    merge_all(store, [unlocated(0, [(9, 9)]), *hover(people_m=[(0, 0)])])
    desk.add(*north(45))
    desk.edit(3, "merge", into=1)
    assert places(store, 1) == (45, [])
    desk.edit(2, "merge", into=1)
    assert places(store, 1) == (0, [("hand", 45)])
    desk.edit(1, "move", **north(20)._asdict())
    assert places(store, 1) == (20, [("drones", 0), ("hand", 45)])
