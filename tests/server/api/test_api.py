import pytest
from fastapi.testclient import TestClient

from skysweep.pipeline.live.leases import Leases
from skysweep.server.api.app import create_app
from tests.search.tracking.world import merge_all, unlocated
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


def test_health_waits_for_an_actor(client, store):
    assert client.get("/healthz").status_code == 503
    Leases(store, 0).renew()
    assert client.get("/healthz").status_code == 200


def test_incidents_and_drones(client, store):
    merged = merge_all(store, [unlocated(0, [(100, 100)])])
    assert client.get("/api/v1/incidents", headers=BEARER).json()["features"] == merged["features"]
    (drone,) = client.get("/api/v1/drones", headers=BEARER).json()
    assert (drone["id"], drone["state"], drone["located"]) == ("blind", "live", False)
