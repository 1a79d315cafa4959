"""`up` on a head and workers of `skysweep node`, on loopback, while they come and go."""

import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
import pytest

from skysweep.core.process import claim_port, is_listening
from tests.support import SKYSWEEP, run, wait_for
from tests.system.running import Running


@pytest.fixture(autouse=True)
def token_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_RAY__TOKEN_FILE", str(tmp_path / "token"))
    return tmp_path / "token"


@contextmanager
def node(folder, *arguments):
    process = psutil.Popen([*SKYSWEEP, "node", *map(str, arguments), "--folder", folder])
    try:
        wait_for((folder / "ready").exists)
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait(60)


def parts(process, title):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.name().startswith(title[:15]) and child.status() != psutil.STATUS_ZOMBIE:
                found.append(child)
    return found


def healthy(up):
    with suppress(httpx.TransportError):
        return up.http.get("/healthz", timeout=5).is_success


def test_actors_follow_the_nodes_and_outlive_the_head(tmp_path, monkeypatch, token_file):
    port = claim_port()
    monkeypatch.setenv("SKYSWEEP_RAY__ADDRESS", "auto")
    monkeypatch.setenv("SKYSWEEP_RAY__INGEST_ACTORS", "2")
    with ExitStack() as exits:
        head = exits.enter_context(node(tmp_path / "head", "head", "--port", port, "--cpus", 2))
        up = exits.enter_context(Running("up", tmp_path))
        assert len(parts(head, "ray::IngestActor")) == 2

        second = run("up", "--port", claim_port(), "--data-dir", tmp_path / "second")
        assert "already running on the cluster" in second.stderr

        worker = exits.enter_context(node(tmp_path / "worker", "join", f"127.0.0.1:{port}", "--cpus", 2))

        def spread():
            return [len(parts(each, "ray::IngestActor")) for each in (head, worker)] == [1, 1]

        wait_for(spread)
        everything = [*head.children(recursive=True), *worker.children(recursive=True), *up.children()]
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                assert token_file.read_text() not in " ".join(process.cmdline())
                assert "dashboard.py" not in " ".join(process.cmdline())
                assert all("127.0.0.1" in each.laddr.ip for each in process.net_connections("tcp"))

        before = parts(head, "ray::") + parts(worker, "ray::")
        parts(head, "gcs_server")[0].kill()
        wait_for(lambda: not any(each.is_running() for each in before))
        wait_for(lambda: spread() and healthy(up))

        assert up.interrupt() == 0
        wait_for(lambda: not is_listening("127.0.0.1", up.port) and not parts(head, "ray::IngestActor"))
        left = worker.children(recursive=True)
        assert run("node", "stop", "--folder", tmp_path / "worker").stdout == "Stopped.\n"
        wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in left))
        assert parts(head, "raylet")


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [
        (["join", "127.0.0.1:1"], None, "copy the cluster's token there"),
        (["join", "127.0.0.1:1"], "password", "32 or more"),
        (["join", "127.0.0.1"], None, "host:port"),
        (["head", "--address", "0.0.0.0"], None, "one address of this machine"),
    ],
)
def test_a_node_that_cannot_start_says_why(tmp_path, token_file, arguments, token, cause):
    if token:
        token_file.write_text(token)
    reply = run("node", *arguments, "--folder", tmp_path, stdin=subprocess.DEVNULL)
    assert reply.returncode == 1
    assert cause in reply.stderr
    assert len(reply.stderr.splitlines()) == 1
