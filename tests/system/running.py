"""A real `skysweep up` or `demo`, driven as a user drives it."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil
from playwright.sync_api import sync_playwright

from skysweep.core.process import claim_port
from tests.support import SKYSWEEP, run, wait_for


class Running:
    def __init__(self, command, folder, *options, program=SKYSWEEP):
        self.data_dir, self.output, self.port = folder / "data", folder / "output.txt", claim_port()
        arguments = [*program, command, "--port", self.port, "--data-dir", self.data_dir, *options]
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, arguments)), stdout=output, stderr=output, cwd=folder, start_new_session=True
            )
        self._seen = set()

    def __enter__(self):
        def link():
            assert self.process.poll() is None, self.output.read_text()
            self.children()
            return re.search(r"(http\S+)/signin\?token=(\S+)\n", self.output.read_text())

        try:
            found = wait_for(link, 300)
        except BaseException:
            self.__exit__()
            raise
        self.link, self.url, self.token = found[0].strip(), found[1], found[2]
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=60, trust_env=False
        )
        return self

    def __exit__(self, *_):
        self.interrupt()
        for process in self.survivors():
            process.kill()

    def children(self):
        with suppress(psutil.NoSuchProcess):
            self._seen.update(psutil.Process(self.process.pid).children(recursive=True))
        return self.survivors()

    def named(self, start):
        """Its living processes whose names start so. Any may end while they are listed."""
        found = []
        for process in self.children():
            with suppress(psutil.NoSuchProcess):
                found += [process] * process.name().startswith(start)
        return found

    def survivors(self):
        def alive(process):
            with suppress(psutil.NoSuchProcess):
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

        return [process for process in self._seen if alive(process)]

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole process group."""
        if self.process.poll() is None:
            self.children()
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(90)

    def get(self, name):
        return self.http.get(f"/api/v1/{name}").raise_for_status().json()

    def stream(self, video, drone=None):
        sent = run("stream", video, "--drone", drone or video.stem, "--data-dir", self.data_dir, "--speed", 0)
        assert sent.returncode == 0, sent.stderr

    def wait_until_ended(self, *drones):
        def ended():
            reply = self.http.get("/api/v1/drones")
            return reply.is_success and set(drones) <= {
                d["id"] for d in reply.json() if d["state"] == "ended" and not d["deferred_s"]
            }

        wait_for(ended, 240)


@contextmanager
def chromium():
    programs = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(programs, None), args=["--enable-unsafe-swiftshader"]
        )
        yield browser
        browser.close()
