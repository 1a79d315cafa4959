"""Schemathesis writes requests from the OpenAPI description. `FUZZ_EXAMPLES=200` makes a longer run."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import one_of
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.search.tracking.world import Pass, merge_all, unlocated
from tests.server.access.serving import bearer, served
from tests.system.running import chromium

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))
AREA = {
    "type": "Polygon",
    "coordinates": [[[16.399, 43.499], [16.401, 43.499], [16.4, 43.501], [16.399, 43.499]]],
}


@pytest.fixture(scope="module")
def server(redis_settings, tmp_path_factory):
    with served(redis_settings.model_copy(update={"data_dir": tmp_path_factory.mktemp("fuzz")})) as http:
        yield http


def begin_search(store, server):
    """So that requests reach past their 404s. No source service runs, so no drone's address is contacted."""
    store.operation.change(state="open")
    if not store.incidents():
        merge_all(store, [*Pass("0", seconds=3).looks([(0, 0), (4, 4)]), unlocated(0, [(9, 9)])])
        server.post("areas", json=AREA).raise_for_status()
    server.post("drones", json={"id": "0"})


def fuzz(operation):
    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)))
    def run(case):
        case.call_and_validate(headers=bearer(), checks=[not_a_server_error, response_schema_conformance])

    run()


def test_no_request_makes_a_server_error(server, store, subtests):
    schema = schemathesis.openapi.from_url(str(server.base_url.join("/openapi.json")), headers=bearer())
    # The event stream never ends, and 503 is the right health for a server with no ingest actors.
    operations = [
        each.ok() for each in schema.exclude(path=["/api/v1/events", "/healthz"]).get_all_operations()
    ]
    assert len(operations) > 30
    for operation in operations:
        begin_search(store, server)
        with subtests.test(route=operation.label):
            fuzz(operation)


def test_the_documentation_works_with_no_internet(server):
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
    assert problems == []
