import os
from pathlib import Path

import pytest
from hypothesis import settings

from skysweep.core.redis_client import connect
from skysweep.core.settings import load_settings
from skysweep.search.store.store import Store
from skysweep.server.startup.stack import local_servers
from tests.support import TOKEN, record_search

pytest_plugins = ["tests.quick"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        # CI is given the data, so there a skip would only hide that these tests had stopped running.
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs the working data in ../shared/data, which is not part of the project")
    return path


@pytest.fixture(scope="session")
def redis_settings(tmp_path_factory):
    """Settings that point at a real Redis, started for the tests."""
    chosen = load_settings(data_dir=tmp_path_factory.mktemp("redis"), token=TOKEN)
    with local_servers(chosen, durable=False) as stack:
        stack.wait_until_ready()
        yield stack.settings


@pytest.fixture
def store(redis_settings):
    """An empty operation."""
    with connect(redis_settings) as redis:
        redis.flushall()
        yield Store(redis)


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    """Two drones, one in fog, over five people who stand on both sides of the 180th meridian."""
    return record_search(tmp_path_factory.mktemp("search"))
