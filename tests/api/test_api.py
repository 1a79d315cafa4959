import asyncio
import json

import pytest
from fastapi.testclient import TestClient

from skysweep.api.app import create_app
from skysweep.api.events import event_stream
from skysweep.incidents import keys
from skysweep.services.redis_client import url_of
from tests.incidents.world import merge_all, unlocated
from tests.support import TOKEN

BEARER = {"Authorization": f"Bearer {TOKEN}"}
CLOSED = ["/", "/static/main.js", "/openapi.json", "/absent", "/signin/../api/v1/drones"]


@pytest.fixture
def client(redis_settings, store):
    return TestClient(create_app(redis_settings), follow_redirects=False)


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}]
)
def test_files_and_unknown_paths_need_the_token(client, headers):
    assert {client.get(path, headers=headers).status_code for path in CLOSED} == {401}


def test_the_link_and_the_form_sign_in(client):
    assert client.get("/signin?token=wrong").status_code == 401
    assert client.post("/signin", content=b"x" * 2000).status_code == 413
    assert client.get("/api/v1/drones").status_code == 401
    for sign_in in (
        lambda: client.get(f"/signin?token={TOKEN}"),
        lambda: client.post("/signin", data={"token": TOKEN}),
    ):
        client.cookies.clear()
        reply = sign_in()
        assert (reply.status_code, reply.headers["location"]) == (303, "/")
        assert "httponly" in reply.headers["set-cookie"].lower()
        assert client.get("/api/v1/drones").json() == []


def test_health_waits_for_every_actor(client, store, redis_settings):
    for index in range(redis_settings.ray.ingest_actors):
        assert client.get("/healthz").status_code == 503
        store.redis.set(keys.heartbeat(index), 1)
    assert client.get("/healthz").status_code == 200


def test_incidents_pictures_and_drones(client, store):
    merged = merge_all(store, [unlocated(0, [(100, 100)])])
    assert client.get("/api/v1/incidents", headers=BEARER).json() == merged
    assert client.get("/api/v1/incidents/1/picture", headers=BEARER).content == b"jpeg"
    assert client.get("/api/v1/incidents/2/picture", headers=BEARER).status_code == 404
    (drone,) = client.get("/api/v1/drones", headers=BEARER).json()
    assert (drone["id"], drone["state"], drone["located"]) == ("blind", "live", False)


def test_events_resume_with_no_gap_or_say_that_they_cannot(store, redis_settings):
    def first_events(last_event_id):
        async def read():
            stream = event_stream(url_of(redis_settings), last_event_id)
            await anext(stream)
            text = (await anext(stream)).decode()
            await stream.aclose()
            return [
                dict(line.split(": ", 1) for line in part.splitlines()) for part in text.strip().split("\n\n")
            ]

        return asyncio.run(read())

    (start,) = first_events(None)
    merge_all(store, [unlocated(0, [(100, 100)]), unlocated(1, [(100, 100)])])
    events = first_events(start["id"])
    assert [event["event"] for event in [start, *events]] == ["reset", *["incident", "drone"] * 2]
    assert json.loads(events[2]["data"])["properties"]["sightings"] == 2
    assert first_events(events[1]["id"]) == events[2:]
    store.redis.xtrim(keys.EVENTS, 1, approximate=False)
    assert [event["event"] for event in first_events(events[1]["id"])] == ["reset"]
