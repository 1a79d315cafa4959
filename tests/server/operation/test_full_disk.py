"""A real Redis and API, on a small disk that something else fills."""

from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from skysweep.cli import main
from skysweep.core.background import repeating
from skysweep.core.disk import keep_reserve
from skysweep.core.redis_client import connect
from skysweep.server.startup.stack import local_servers
from skysweep.server.startup.up import guarding_disk
from tests.server.access.serving import served
from tests.support import fill, small_disk, wait_for

PLACE = {"latitude": 43.5, "longitude": 16.4, "note": "x" * 1000}


@pytest.fixture
def running(settings):
    with ExitStack() as exits:
        if not exits.enter_context(small_disk(settings.data_dir, 256)):
            pytest.skip("mounting a small disk needs root")
        keep_reserve(settings.data_dir)
        stack = exits.enter_context(local_servers(settings.model_copy(update={"redis_url": None})))
        stack.wait_until_ready()
        exits.enter_context(guarding_disk(stack.settings, owns_redis=True))
        exits.enter_context(repeating("Reviving", lambda: stack.revive() or 0.2))
        http = exits.enter_context(served(stack.settings))
        http.get("operation").raise_for_status()  # This begins the operation, as the actors do under `up`.
        http.post("incidents", json=PLACE).raise_for_status()
        yield stack.settings, http


def archive(settings, file):
    result = CliRunner().invoke(
        main, ["operation", "archive", str(file), "--data-dir", str(settings.data_dir)]
    )
    assert result.exit_code == 0, result.output


def test_incidents_can_be_read_edited_and_saved_elsewhere(running, tmp_path):
    settings, http = running
    fill(settings.data_dir / "hog")
    wait_for(lambda: http.post("incidents", json=PLACE).is_success, 30)
    for _ in range(20):
        wait_for(lambda: http.post("incidents", json=PLACE).is_success, 30)
    assert f"the disk of {settings.data_dir} is full" in str(http.get("status").json()["alarms"])
    assert http.get("exports/incidents.csv").text.count("Added by hand") >= 22
    archive(settings, tmp_path / "saved.skysweep")


def test_with_the_reserve_gone_too_they_can_still_be_read_and_saved(running, tmp_path):
    settings, http = running
    (settings.data_dir / "reserve").unlink()
    fill(settings.data_dir / "hog")

    def is_refused_but_readable():
        return http.post("incidents", json=PLACE).status_code == 503 and http.get("incidents").is_success

    wait_for(is_refused_but_readable, 30)
    wait_for(lambda: is_refused_but_readable() and is_refused_but_readable(), 30)
    assert "is full" in http.post("incidents", json=PLACE).json()["detail"]
    archive(settings, tmp_path / "saved.skysweep")
    (settings.data_dir / "hog").unlink()
    wait_for(lambda: http.post("incidents", json=PLACE).is_success, 30)
    with connect(settings) as redis:
        wait_for(lambda: redis.config_get("appendfsync") == {"appendfsync": "always"}, 30)
