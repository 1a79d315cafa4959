"""A whole Skysweep as real processes, with the means to find and kill each part."""

import json
import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil

from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.redis_client import connect
from skysweep.core.running import find_operation
from skysweep.core.settings import load_settings
from skysweep.search.store.store import Store
from tests.support import SKYSWEEP, small_disk, wait_for
from tests.system.running import Running


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def signal_all(processes, method):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            getattr(process, method)()


def kill(processes):
    """SIGKILL, with all stopped first so that none can react to another's death."""
    signal_all(processes, "suspend")
    signal_all(processes, "kill")


class Node:
    """One `skysweep node`, as if on a machine of its own."""

    def __init__(self, folder, *arguments, prefix=()):
        self.folder, self._command = folder, [*prefix, *SKYSWEEP, "node", *arguments, "--folder", folder]
        folder.mkdir()

    def start(self):
        (self.folder / "ready").unlink(missing_ok=True)  # One that was killed leaves it.
        with (self.folder / "output.txt").open("a") as output:
            self._process = psutil.Popen(
                list(map(str, self._command)), stdout=output, stderr=subprocess.STDOUT
            )

    def processes(self):
        return family(self._process)

    def kill(self):
        kill(self.processes())
        self._process.wait()


class Rig:
    """`embedded` is a plain `up`. `fleet` is `up` on a Ray head, with an actor on each of two nodes."""

    def __init__(self, profile, folder, hosts=None):
        self.profile, self.folder, self.hosts, self.nodes = profile, folder, hosts, []
        self._config, settings = folder / "settings.yaml", {"profile": profile, "ray": {"ingest_actors": 2}}
        if profile == "fleet":
            host, port = hosts[0].address if hosts else LOOPBACK, claim_port()
            settings["ray"] |= {"address": f"{host}:{port}", "token_file": str(folder / "ray-token")}
            settings["ray"] |= {"max_ingest_actors": 2}
            config = "--config", self._config
            self.nodes.append(
                Node(folder / "head", "head", "--address", host, "--port", port, "--cpus", 0, *config)
            )
            for number in 1, 2:
                prefix = ("nsenter", "--net", "--target", hosts[number].init.pid) if hosts else ()
                joining = "join", f"{host}:{port}", "--cpus", 1, *config
                self.nodes.append(Node(folder / f"node-{number}", *joining, prefix=prefix))
        self._config.write_text(json.dumps(settings))
        self._port = claim_port()

    def __enter__(self):
        with ExitStack() as exits:
            self.has_small_disk = exits.enter_context(small_disk(self.folder / "data", 2000))
            exits.enter_context(patch.dict(os.environ, PYTHONPATH=str(Path(__file__).with_name("poison"))))
            exits.callback(self._stop)
            self.start()
            self.http, self._exits = self.up.http, exits.pop_all()
        return self

    def __exit__(self, *_):
        self._exits.close()

    def start(self):
        for node in self.nodes:
            node.start()
            wait_for(self.nodes[0].folder.joinpath("ready").exists)
        self.up = Running("up", self.folder, "--config", self._config, "--port", self._port).__enter__()

    def _stop(self):
        if hasattr(self, "up"):
            self.up.__exit__()
        for node in self.nodes:
            processes = node.processes()
            signal_all(processes[:1], "terminate")
            kill(psutil.wait_procs(processes, 10)[1])

    def processes(self):
        return [
            psutil.Process(self.up.process.pid),
            *self.up.children(),
            *(each for node in self.nodes for each in node.processes()),
        ]

    def named(self, start):
        def matches(process):
            with suppress(psutil.NoSuchProcess, IndexError):
                return process.cmdline()[0].rpartition("/")[2].startswith(start)

        return list(filter(matches, self.processes()))

    def is_whole(self):
        """Healthy, with both actors at work: each fault starts from here."""
        with suppress(httpx.HTTPError):
            status = self.http.get("/api/v1/status").raise_for_status().json()
            return (
                sum(actor["working"] for actor in status["actors"]) >= 2 and not status["unowned_partitions"]
            )

    def actor_of(self, drone):
        """The process that analyses the drone's video."""
        with connect(find_operation(load_settings(data_dir=self.up.data_dir))) as redis:
            pid = wait_for(lambda: Store(redis).leases.owner_of(drone)).pid
        return next(process for process in self.processes() if process.pid == pid)

    def node_of(self, drone):
        actor = self.actor_of(drone)
        return next(node for node in self.nodes if actor in node.processes())
