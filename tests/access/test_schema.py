"""Schemathesis writes requests from the OpenAPI description. `FUZZ_EXAMPLES=200` makes a longer run."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from skysweep.incidents.store import Store
from skysweep.operations.contents import content_keys
from skysweep.operations.state import change_operation
from skysweep.services.redis_client import connect
from tests.access.serving import bearer, served
from tests.incidents.world import Pass, merge_all, unlocated
from tests.system.running import chromium


@pytest.fixture(scope="module")
def server(redis_settings, tmp_path_factory):
    with served(redis_settings.model_copy(update={"data_dir": tmp_path_factory.mktemp("fuzz")})) as http:
        yield http


@pytest.fixture(scope="module")
def described(server):
    return schemathesis.openapi.from_url(str(server.base_url.join("/openapi.json")), headers=bearer())


@pytest.fixture
def search_under_way(redis_settings, server):
    """So that requests reach past their 404s."""
    with connect(redis_settings) as redis:
        change_operation(redis, state="open")
        if not content_keys(redis):
            merge_all(Store(redis), [*Pass("0", seconds=3).looks([(0, 0), (4, 4)]), unlocated(0, [(9, 9)])])
            server.post("drones", json={"id": "0"})


# The event stream never ends, and 503 is /healthz's right answer with no ingest actors.
schema = schemathesis.pytest.from_fixture("described").exclude(path=["/api/v1/events", "/healthz"])


@schema.parametrize()
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 8)), suppress_health_check=list(HealthCheck))
def test_no_request_makes_a_server_error(case, search_under_way):
    case.call_and_validate(headers=bearer(), checks=[not_a_server_error, response_schema_conformance])


def test_the_documentation_works_with_no_internet(server, redis_settings):
    problems, origin = [], str(server.base_url.join("/"))
    with chromium() as browser:
        page = browser.new_page(extra_http_headers=bearer())
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith((origin, "data:")) or problems.append(request.url),
        )
        page.goto(f"{origin}docs")
        page.get_by_text("/api/v1/me", exact=True).click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        page.locator(".live-responses-table").get_by_text('"operator"').first.wait_for()
        page.screenshot(path="/tmp/access_docs.png", full_page=True)
    assert problems == []
