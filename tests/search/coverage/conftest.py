import pytest
from fastapi.testclient import TestClient

from skysweep.server.api.app import create_app
from tests.support import TOKEN


@pytest.fixture
def client(redis_settings, store):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return TestClient(create_app(redis_settings), "http://testserver/api/v1", headers=headers)
