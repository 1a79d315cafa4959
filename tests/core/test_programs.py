"""A program is used only if its version is within the bounds, whether from PATH or from the cache."""

import pytest

from skysweep.core import programs
from skysweep.core.redis_server import REDIS
from skysweep.server.startup.kafka_server import JAVA, MAVEN
from skysweep.sources.mediamtx_server import MEDIAMTX
from skysweep.sources.mosquitto_server import MOSQUITTO


@pytest.mark.parametrize(
    ("program", "reply", "is_used"),
    [
        (REDIS, "Redis server v=6.2.6 sha=00000000:0", False),
        (REDIS, "Redis server v=7.0.15 sha=00000000:0", True),
        (REDIS, "Redis server v=9.0.0 sha=00000000:0", False),
        (REDIS, "cannot load libssl.so.3", False),
        (JAVA, 'openjdk version "1.8.0_412"', False),
        (JAVA, 'openjdk version "17.0.3-internal" 2022-04-19', True),
        (JAVA, 'openjdk version "25" 2025-09-16', True),
        (JAVA, 'openjdk version "26" 2026-03-17', False),
        (MAVEN, "Apache Maven 3.9.11", True),
        (MAVEN, "Apache Maven 4.0.0-rc-4", False),
        (MOSQUITTO, "mosquitto version 2.0.9", False),
        (MOSQUITTO, "mosquitto version 2.0.22", True),
        (MOSQUITTO, "mosquitto version 2.1.0", False),
        (MEDIAMTX, "v1.17.1", False),
    ],
)
def test_one_on_path_is_used_only_within_the_bounds(tmp_path, monkeypatch, program, reply, is_used):
    executable = tmp_path / program.command
    executable.write_text(f"#!/bin/sh\necho '{reply}'\n")
    executable.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert program.find(tmp_path / "cache") == (executable if is_used else None)


@pytest.mark.parametrize(("cached", "fetched"), [("8.8.0", []), ("9.0.0", ["redis-server >=7.0.0,<9"])])
def test_one_in_the_cache_is_fetched_again_only_outside_the_bounds(tmp_path, monkeypatch, cached, fetched):
    asked, folder = [], tmp_path / "redis-server"
    (folder / "conda-meta").mkdir(parents=True)
    for name in ".complete", f"conda-meta/redis-server-{cached}-h0_0.json", "conda-meta/other-8.0-h0_0.json":
        (folder / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setattr(
        programs, "install_conda", lambda specs, prefix: (asked.extend(specs), prefix.mkdir())
    )
    assert REDIS.fetch(tmp_path) == folder / "bin/redis-server"
    assert asked == fetched
