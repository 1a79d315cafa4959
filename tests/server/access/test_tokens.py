import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from skysweep.cli import main
from skysweep.search.store.keys import TOKENS
from skysweep.server.access import attempts
from skysweep.server.access.tokens import Tokens
from skysweep.server.api.app import create_app
from tests.server.access.serving import add_token, bearer, served
from tests.support import TOKEN, wait_for

POSE = {"latitude": 47.1, "longitude": 8.2, "height_m": 40, "yaw_deg": 10, "pitch_deg": -90}


@pytest.fixture
def client(redis_settings, store):
    return TestClient(create_app(redis_settings), "http://testserver/api/v1", headers=bearer())


def test_a_token_is_stored_hashed_and_ends_when_revoked(client, store):
    made = client.post("tokens", json={"name": "Day desk", "role": "coordinator"}).json()
    assert client.get("me", headers=bearer(made["token"])).json() == {
        "name": "Day desk",
        "role": "coordinator",
    }
    assert made["qr"].startswith("data:image/svg+xml")
    assert made["token"] not in str(store.redis.hgetall(TOKENS)) + client.get("tokens").text
    browser = TestClient(client.app)
    assert browser.get(made["link"].replace("127.0.0.1:8080", "testserver")).status_code == 200
    assert client.delete(f"tokens/{made['id']}").status_code == 204
    assert client.get("me", headers=bearer(made["token"])).status_code == 401
    assert browser.get("/api/v1/me").status_code == 401
    assert client.delete(f"tokens/{made['id']}").status_code == 404


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "VIEWER desk", "role": "operator"}, 409),
        ({"name": "Operator", "role": "viewer"}, 409),
        ({"name": "a", "role": "drone"}, 422),
        ({"name": "a", "role": "viewer", "drone": "alpha"}, 422),
        ({"name": "a\x1b[2J", "role": "viewer"}, 422),
    ],
)
def test_a_bad_token_is_refused(client, store, redis_settings, body, status):
    add_token(store, redis_settings, "viewer")
    assert client.post("tokens", json=body).status_code == status
    assert len(client.get("tokens").json()) == 1


def test_a_drone_key_publishes_its_own_poses_and_nothing_else(client, store, redis_settings):
    pushed = client.post("drones", json={"id": "alpha"}).json()["addresses"]["rtmp"].rpartition("/")[2]
    for key in pushed, add_token(store, redis_settings, "drone", "alpha"):
        assert client.post("drones/alpha/poses", json=POSE, headers=bearer(key)).status_code == 202
        assert client.post("drones/bravo/poses", json=POSE, headers=bearer(key)).status_code == 403
        assert client.delete("drones/alpha/poses", headers=bearer(key)).status_code == 403
        assert client.get(f"http://testserver/signin?token={key}").status_code == 403
    client.delete("drones/alpha")
    assert client.post("drones/alpha/poses", json=POSE, headers=bearer(pushed)).status_code == 401


def test_guessing_is_slowed_but_those_at_work_carry_on(client, store, redis_settings, monkeypatch):
    newcomer = add_token(store, redis_settings, "viewer")
    assert client.get("me").status_code == 200
    assert {client.get("me", headers=bearer("stale")).status_code for _ in range(20)} == {401}
    guesses = [client.get(f"http://testserver/signin?token=guess{n}").status_code for n in range(11)]
    assert guesses == [401] * 9 + [429] * 2
    assert client.get("me", headers=bearer(newcomer)).status_code == 429
    assert client.get("me").status_code == 200
    elsewhere = TestClient(client.app, client=("127.0.0.9", 1))
    assert elsewhere.get("/api/v1/me", headers=bearer(newcomer)).status_code == 200
    monkeypatch.setattr(attempts, "WINDOW_S", 0)
    assert client.get("me", headers=bearer(newcomer)).status_code == 200


def test_signing_out_drops_the_cookie(client):
    browser = TestClient(client.app, headers={"Sec-Fetch-Site": "same-origin"})
    browser.get(f"/signin?token={TOKEN}")
    assert browser.post("/signout").url.path == "/signin"
    assert browser.get("/api/v1/me").status_code == 401


def test_the_shared_code_is_the_same_until_revoked(store, redis_settings):
    tokens = Tokens(store, redis_settings)
    first = tokens.shared_viewer()
    assert (tokens.shared_viewer(), tokens.caller(first).role) == (first, "viewer")
    tokens.revoke(tokens.all()[0].id)
    assert tokens.shared_viewer() != first and tokens.caller(first) is None


def test_the_command_revokes_a_token_and_its_event_stream_ends(store, redis_settings):
    def tokens(*arguments):
        return CliRunner().invoke(main, ["tokens", *arguments, "--data-dir", str(redis_settings.data_dir)])

    with served(redis_settings) as http, ThreadPoolExecutor(1) as pool:
        made = json.loads(tokens("add", "Team 2", "--json").output)
        assert "viewer" in tokens("list").output
        with http.stream("GET", "events", headers=bearer(made["token"])) as stream:
            lines = stream.iter_lines()
            assert "event: reset" in lines
            rest = pool.submit(list, lines)
            assert tokens("revoke", "team 2").exit_code == 0
            wait_for(lambda: http.patch("operation", json={}) and rest.done(), 20)
            rest.result()
        assert "there is no token" in tokens("revoke", "team 2").output
