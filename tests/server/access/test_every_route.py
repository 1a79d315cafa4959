"""Routes are found in the application, so one that is added later is tested too."""

import re

import pytest
from fastapi import FastAPI
from fastapi.routing import APIRoute, iter_route_contexts
from fastapi.testclient import TestClient

from skysweep.core.http.limits import LIMIT_KEY, MAX_BODY_BYTES
from skysweep.search.store import keys
from skysweep.server.api.app import create_app
from skysweep.server.api.callers import least_role, require_roles
from tests.server.access.serving import add_token, bearer

ROLES = ["drone", "viewer", "coordinator", "operator"]
OPEN = {"/healthz", "/signin"}


@pytest.fixture(scope="module")
def app(redis_settings):
    return create_app(redis_settings)


@pytest.fixture
def client(app, store):
    return TestClient(app, follow_redirects=False)


def every_route(app):
    """Each as its method, a path that reaches it, and itself."""
    found = [
        (method, re.sub(r"\{.*?\}", "1", route.path) + ("" if route.methods else "/file"), route)
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ["GET"]
        if route.path not in OPEN
    ]
    assert len(found) > 30
    return found


def expected_role(method, path):
    """The policy in docs/reference/api.md, stated apart from the routes."""
    if re.match(r"/api/v1/(tokens|operation/|drones/1/addresses)", path):
        return "operator"
    if method in ("GET", "HEAD") or path == "/signout":
        return "viewer"
    return "operator" if re.match(r"/api/v1/(drones|operation)", path) else "coordinator"


@pytest.mark.parametrize("headers", [{}, bearer("not-a-token-of-this-server")])
def test_401_without_a_token(client, headers):
    for method, path, _ in every_route(client.app):
        assert client.request(method, path, headers=headers).status_code == 401, (method, path)


@pytest.mark.parametrize("role", ROLES)
def test_403_for_each_role_that_is_too_low_and_no_other(client, store, redis_settings, role):
    headers = bearer(add_token(store, redis_settings, role, "another" if role == "drone" else None))
    for method, path, _ in every_route(client.app):
        refused = ROLES.index(role) < ROLES.index(expected_role(method, path))
        # A stream that is let in never ends, so it gets a header that is refused after the role is checked.
        reply = client.request(method, path, headers={**headers, "Last-Event-ID": "none"})
        assert (reply.status_code == 403) == refused and reply.status_code != 401, (method, path, reply.text)


def test_a_closed_operation_refuses_every_edit(client, store):
    client.post("/api/v1/operation/close", headers=bearer())
    edits = [each[:2] for each in every_route(client.app) if expected_role(*each[:2]) == "coordinator"]
    assert len(edits) >= 4
    for method, path in edits:
        reply = client.request(method, path, headers=bearer())
        assert (reply.status_code, "closed" in reply.text) == (409, True), (method, path)
    assert not store.redis.exists(keys.INCIDENTS)


def test_an_oversized_body_is_refused_unread_with_the_limit(client):
    routes = [each for each in every_route(client.app) if isinstance(each[2].original_route, APIRoute)]
    with_bodies = [
        each for each in routes if each[2].body_field or "requestBody" in (each[2].openapi_extra or {})
    ]
    assert len(with_bodies) >= 8
    for method, path, route in with_bodies:
        size = (route.openapi_extra or {}).get(LIMIT_KEY, MAX_BODY_BYTES) + 1
        reply = client.request(method, path, headers={**bearer(), "Content-Length": str(size)}, content=b"{")
        assert reply.status_code == 413, (method, path)
        assert re.fullmatch(r"the body is over \d+ [KM]iB", reply.json()["detail"])


def test_a_route_with_no_role_is_never_served():
    app = FastAPI()
    app.get("/forgotten")(lambda: None)
    with pytest.raises(TypeError, match="/forgotten"):
        require_roles(app)


def test_openapi_gives_each_role(app):
    paths = app.openapi()["paths"]
    for method, _, route in every_route(app):
        if described := paths.get(route.path_format, {}).get(method.lower()):
            assert described["security"] == [{"token": [least_role(route)]}]
