import pytest
from fastapi.testclient import TestClient

from skysweep.search.store.tokens import Token
from skysweep.server.access.tokens import Tokens
from skysweep.server.api.app import create_app
from tests.support import TOKEN


class Desk:
    """A coordinator at the API."""

    def __init__(self, app, token):
        self.http = TestClient(app, headers={"Authorization": f"Bearer {token}"})

    def get(self, incident):
        return self.http.get(f"/api/v1/incidents/{incident}").raise_for_status().json()["properties"]

    def page(self, **query):
        return self.http.get("/api/v1/incidents", params=query).raise_for_status().json()

    def find(self, **query):
        return [each["properties"] for each in self.page(**query)["features"]]

    def send(self, incident, action, **fields):
        body = {
            "action": action,
            "edit": fields["edit"] if "edit" in fields else self.get(incident)["edit"],
            **fields,
        }
        return self.http.post(f"/api/v1/incidents/{incident}/edits", json=body)

    def edit(self, incident, action, **fields):
        reply = self.send(incident, action, **fields)
        assert reply.status_code == 200, reply.text
        return reply.json()["properties"]

    def add(self, latitude, longitude, **fields):
        body = {"latitude": latitude, "longitude": longitude, **fields}
        return self.http.post("/api/v1/incidents", json=body).raise_for_status().json()["properties"]


@pytest.fixture(scope="session")
def app(redis_settings):
    return create_app(redis_settings)


@pytest.fixture
def desk(app, store):
    return Desk(app, TOKEN)


@pytest.fixture
def night_desk(app, store, redis_settings):
    return Desk(
        app,
        Tokens(store, redis_settings).add(Token(name="Night desk", role="coordinator", made_by="operator")),
    )
