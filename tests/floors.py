"""Runs pytest with the oldest version of each program that is accepted, for `make test-floors`."""

import os
import sys

from skysweep.core.programs import Download, install_conda
from skysweep.core.redis_server import REDIS
from skysweep.core.settings import load_settings
from skysweep.server.startup.kafka_server import JAVA, KAFKA, MAVEN
from skysweep.sources.mediamtx_server import MEDIAMTX
from skysweep.sources.mosquitto_server import MOSQUITTO


def fetch_oldest(program, cache_dir):
    """Returns the folder that holds its executable."""
    oldest = [f"{program.package} =={program.oldest}"]
    download = Download(program.title, program.command, lambda folder: install_conda(oldest, folder))
    return download.fetch(cache_dir) / program.folder


if __name__ == "__main__":
    assert "SKYSWEEP_CACHE_DIR" in os.environ, (
        "the oldest programs must not replace those in the user's cache"
    )
    cache_dir, programs = load_settings().cache_dir, [REDIS]
    if "--quick" not in sys.argv:
        programs += [
            MEDIAMTX,
            MOSQUITTO,
            JAVA,
            MAVEN,
        ]  # Maven brings a newer Java, so it comes later on PATH.
    folders = [str(fetch_oldest(each, cache_dir)) for each in programs]
    if JAVA in programs:
        # The machine's own Java and Maven, if any, fetch the jars: only they trust a proxy that it trusts.
        KAFKA.fetch(cache_dir)
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *sys.argv[1:]])
