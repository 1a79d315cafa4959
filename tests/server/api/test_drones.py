import asyncio
import json
import time
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient

from skysweep.core.redis_client import url_of
from skysweep.footage.telemetry.cameras import find_optics
from skysweep.search.incidents.drone import Drone
from skysweep.search.store import keys
from skysweep.server.api.app import create_app
from skysweep.server.api.events import Broadcast
from skysweep.sources.registry import Registry
from tests.sources.logs import Tap
from tests.support import TOKEN

DRONES = "/api/v1/drones"
POSE = {"latitude": 47.1, "longitude": 8.2, "height_m": 40, "yaw_deg": 10, "pitch_deg": -90}


@pytest.fixture
def client(redis_settings, store):
    return TestClient(create_app(redis_settings), headers={"Authorization": f"Bearer {TOKEN}"})


def states(client):
    return {drone["id"]: drone["state"] for drone in client.get(DRONES).json()}


@pytest.mark.parametrize("name", ["alpha", "a/pause", "<b>é?#%"])
def test_a_drone_is_added_paused_resumed_and_removed(client, name):
    route = f"{DRONES}/{quote(name, safe='')}"
    added = client.post(DRONES, json={"id": name})
    assert added.status_code == 201
    assert client.get(f"{route}/addresses").json() == added.json()["addresses"]
    assert added.json()["addresses"]["rtmp"].startswith("rtmp://127.0.0.1:1935/live/")
    assert added.json()["addresses"]["rtmp"].rpartition("/")[2] not in client.get(DRONES).text
    assert client.post(DRONES, json={"id": name}).status_code == 409
    assert states(client) == {name: "waiting"}
    assert client.post(f"{route}/pause").json()["state"] == "paused"
    assert client.post(f"{route}/poses", json=POSE).status_code == 409
    assert client.post(f"{route}/resume").json()["state"] == "waiting"
    assert client.delete(route).status_code == 204
    assert states(client) == {}
    assert {client.delete(route).status_code, client.post(f"{route}/pause").status_code} == {404}


def test_a_silent_drone_has_the_same_fields_and_no_password(client, store):
    store.update_drone("blind", Drone.hear)
    body = {
        "id": "cam",
        "video": "rtsp://admin:secret@127.0.0.1/secret",
        "camera": "Mavic 3E",
        "mount_pitch_deg": -45,
    }
    replies = client.post(DRONES, json=body), client.get(DRONES)
    heard, silent = replies[1].json()
    assert heard.keys() == silent.keys()
    assert (heard["source"], silent["source"]["video"]) == (None, "rtsp://127.0.0.1:554")
    assert "secret" not in replies[0].text + replies[1].text + str(store.redis.xrange(keys.EVENTS))
    optics = Registry(store).sources()["cam"].optics
    assert (optics.focal_35mm, optics.mount_pitch_deg) == (find_optics("Mavic 3E").focal_35mm, -45)


def test_events_of_a_paused_drone_say_so(client, store, redis_settings):
    client.post(DRONES, json={"id": "blind"})
    client.post(f"{DRONES}/blind/pause")
    paused = store.redis.xrevrange(keys.EVENTS, count=1)[0][0].decode()
    store.update_drone("blind", Drone.hear)

    async def read():
        stream = Broadcast(url_of(redis_settings)).listen(paused)
        text = await anext(stream) + await anext(stream)
        await stream.aclose()
        return text

    assert json.loads(asyncio.run(read()).rpartition(b"data: ")[2])["state"] == "paused"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"id": "a", "video": "file:///etc/secret"}, 422, "starts with"),
        ({"id": "a", "video": ["rtsp://a:secret@b"]}, 422, "video"),
        ({"video": "rtsp://a:secret@b"}, 422, "id"),
        ({"id": "a\n"}, 422, "printable"),
        ({"id": "a", "url": "rtsp://a:secret@b"}, 422, "url"),
        ({"id": "a", "video": "udp://0.0.0.0:5600"}, 422, "sources.address"),
        ({"id": "a", "telemetry": "/dev/ttyUSB0"}, 422, "MAVLink"),
        ({"id": "a", "camera": "Brownie"}, 422, "unknown camera"),
        ({"id": "a", "focal_35mm": -1}, 422, "focal_35mm"),
        ({"id": "a", "lens": "zoom"}, 422, "lens"),
        ({"id": "a", "video": "udp://:5600", "telemetry": "udp://:5600"}, 409, "port 5600"),
    ],
)
def test_a_bad_drone_is_refused_with_its_cause(client, body, status, cause):
    reply = client.post(DRONES, json=body)
    assert reply.status_code == status
    assert cause in reply.json()["detail"] and "secret" not in reply.text
    assert states(client) == {}


def test_poses_reach_the_log(client, redis_settings):
    before, route = time.time(), f"{DRONES}/a/poses"
    assert client.post(route, json=POSE).json() == {"accepted": 1}
    assert client.post(route, json=[{**POSE, "time": before - each} for each in (2, 1)]).status_code == 202
    for bad in ({**POSE, "latitude": 91}, {**POSE, "time": before + 3600}, [], [POSE] * 501, "text"):
        assert client.post(route, json=bad).status_code == 422
    assert client.post(f"{DRONES}/%20/poses", json=POSE).status_code == 422
    first, *timed = Tap(redis_settings).poses("a")
    assert before <= first.time_s <= time.time() and first.latitude == 47.1
    assert [pose.time_s for pose in timed] == pytest.approx([before - 2, before - 1], abs=0.001)


def test_a_large_body_is_refused_whether_or_not_it_says_so(client):
    headers = {"Content-Type": "application/json"}
    assert client.post(DRONES, content=b" " * 300_000, headers=headers).status_code == 413
    assert client.post(DRONES, content=iter([b" " * 100_000] * 3), headers=headers).status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://testserver:9999"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 201),
        ({"Origin": "http://testserver"}, 201),
    ],
)
def test_the_cookie_changes_things_only_from_the_map(redis_settings, store, headers, status):
    browser = TestClient(create_app(redis_settings))
    assert browser.post(DRONES, json={"id": "a"}, headers=headers).status_code == 401
    browser.get(f"/signin?token={TOKEN}")
    assert browser.post(DRONES, json={"id": "a"}, headers=headers).status_code == status


def test_a_later_format_is_refused(client, store):
    store.redis.hset(keys.SOURCES, "a", json.dumps({"version": 2, "id": "a"}))
    assert "format version 2" in client.get(DRONES).json()["detail"]
