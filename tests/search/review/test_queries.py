import numpy as np
import pyproj
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skysweep.geo.earth import Position, wrap_deg
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.verdict import Pin, Review
from skysweep.search.store import keys, queries
from skysweep.search.store.incidents import queue_edited
from tests.search.review.test_edits import hover
from tests.search.tracking.world import merge_all, unlocated

GEOD = pyproj.Geod(ellps="WGS84")


def put(store, positions):
    reviews = [Review(pin=Pin(Position(*map(float, each)), 5), added_at=1e9) for each in positions]
    with store.redis.pipeline() as pipe:
        for number, review in enumerate(reviews, 1):
            queue_edited(pipe, Incident(id=number, review=review))
        pipe.execute()


def ids(found):
    return [each["id"] for each in found]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.floats(-84, 84),
    st.sampled_from([180, -180, 179.99, 0]) | st.floats(-180, 180),
    st.sampled_from([1e-4, 0.01, 0.9, 30]),
    st.integers(0, 99),
)
def test_each_shape_gives_what_trying_every_point_gives(store, desk, latitude, longitude, span_deg, seed):
    store.redis.flushall()
    rng = np.random.default_rng(seed)
    east, north = rng.uniform(-2, 2, (2, 40)) * span_deg
    latitudes, longitudes = np.clip(latitude + north, -85, 85).round(7), wrap_deg(longitude + east).round(7)
    put(store, zip(latitudes, longitudes, strict=True))
    north, numbers = latitudes - latitude, np.arange(1, 41)
    distances_m = GEOD.inv(np.full(40, longitude), np.full(40, latitude), longitudes, latitudes)[2]
    centre, radius_m = {"latitude": latitude, "longitude": longitude}, np.median(distances_m)
    assert ids(desk.find(**centre, radius_m=radius_m)) == list(numbers[distances_m <= radius_m])
    assert ids(desk.find(**centre, nearest=7)) == list(numbers[distances_m.argsort()[:7]])
    west, far_east = wrap_deg(longitude - span_deg), wrap_deg(longitude + span_deg)
    south, top = max(latitude - span_deg, -90), min(latitude + span_deg, 90)
    in_box = (abs(east) <= span_deg) & (abs(north) <= span_deg)
    assert ids(desk.find(bbox=f"{west},{south},{far_east},{top}")) == list(numbers[in_box])
    below = (latitudes - south) / (top - south) <= (east + span_deg) / (2 * span_deg)
    triangle = f"{far_east},{top},{west},{south},{far_east},{south}"
    assert ids(desk.find(polygon=triangle)) == list(numbers[in_box & below])


def test_time_status_drone_and_alert_combine(store, desk):
    merge_all(
        store,
        [*hover("a", [(-15, 0)]), *hover("b", [(15, 0)], after_s=100), unlocated(50, [(9, 9)], score=0.2)],
    )
    desk.edit(2, "confirm")
    assert ids(desk.find()) == [2, 1, 3]
    assert ids(desk.find(since="2001-09-09T01:46:43Z", until="2001-09-09T03:47:30+02:00")) == [1, 3]
    assert ids(desk.find(since="2001-09-09T01:46:44Z", alert=True)) == [2]
    assert ids(desk.find(status="confirmed,assigned")) == ids(desk.find(drone="b")) == [2]
    assert ids(desk.find(status=["new", "rescued"], alert=False)) == [3]
    assert ids(desk.find(bbox="-180,-90,180,90")) == [2, 1]
    assert ids(desk.find(latitude=0, longitude=0, nearest=5, status="new")) == [1]
    assert ids(desk.find(latitude=43.5, longitude=16.4, nearest=5, radius_m=5)) == []
    assert desk.find(drone="b", status="new") == []
    first = desk.page(since="0001-01-01T00:00+23:00", until="9999-12-31T23:59-23:00", limit=2)
    assert ids(desk.find(cursor=first["next"])) == [3]


def test_pages_skip_and_repeat_nothing_while_ranks_change(store, desk):
    for number in range(9):
        merge_all(store, [unlocated(20 * number, [(9, 9)], score=0.6 - number / 20)])
    page = desk.page(limit=2, status="new")
    merge_all(store, [unlocated(161, [(9, 9)], score=0.99), unlocated(900, [(9, 9)])])
    desk.edit(4, "confirm")
    desk.edit(5, "merge", into=1)
    assert ids(desk.find(limit=1)) == [9]
    found = page["features"]
    while page["next"]:
        page = desk.page(cursor=page["next"], limit=2)
        found += page["features"]
    assert ids(found) == [1, 2, 3, 6, 7, 8, 9]


def test_cursors_are_bounded_and_end_with_their_operation(store, desk, monkeypatch):
    monkeypatch.setattr(queries, "MAX_SNAPSHOTS", 3)
    put(store, [(0, 0)] * 2)
    cursors = [desk.page(limit=1, latitude=0, longitude=0, radius_m=n + 1)["next"] for n in range(5)]

    def statuses():
        return [desk.http.get("/api/v1/incidents", params={"cursor": each}).status_code for each in cursors]

    assert statuses() == [409, 409, 200, 200, 200]
    store.redis.hset(keys.OPERATION, "id", "another")
    assert statuses() == [409] * 5


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("latitude=1&longitude=2", "radius_m or nearest"),
        ("radius_m=5", "latitude and longitude"),
        ("radius=5", "radius"),
        ("latitude=1&longitude=2&radius_m=nan", "radius_m"),
        ("bbox=1,2,3", "west,south,east,north"),
        ("bbox=1,5,3,4", "south is above north"),
        ("bbox=1,2,3,nan", "latitudes"),
        ("bbox=a,b,c,d", "numbers"),
        ("polygon=0,0,1,1,0,1,1,0", "cross itself"),
        ("polygon=0,80,120,81,-120,80", "pole"),
        ("polygon=" + ",".join(["1"] * 1002), "3 to 500"),
        ("since=2026-01-01T00:00", "timezone"),
        ("status=lost", "status"),
        ("limit=10001", "limit"),
        ("cursor=x", "cursor"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_query_is_refused_with_its_cause(desk, query, cause):
    reply = desk.http.get(f"/api/v1/incidents?{query}")
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)
