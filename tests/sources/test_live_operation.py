"""Live drones in one real `skysweep up`, from the command line to incidents. The tests run in order."""

import ipaddress
import json
import math
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from skysweep.core.redis_client import connect
from skysweep.core.running import find_operation
from skysweep.core.settings import load_settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.video.files import encode_jpeg
from skysweep.footage.video.reader import VideoFile
from skysweep.geo.earth import distance_m
from skysweep.lab.loadtest.scoring import position_of
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, draw_scene
from skysweep.pipeline.live.unread import unread_video
from skysweep.search.store.store import Store
from tests.sources.aircraft import Camera, Sender, mavlink_over_udp, read_clip, repeating, udp_port, udp_url
from tests.sources.controller import Controller, sign_in
from tests.sources.logs import free_ports
from tests.support import SKYSWEEP, run, wait_for
from tests.system.running import Running

HOVER = Flight(duration_s=1, speed_m_s=0, pitch_deg=-80, size_px=(960, 540), height_m=22)
PEOPLE = [DrawnPerson(-5, 3, "waving", (40, 40, 205)), DrawnPerson(4, -4, "lying", (50, 205, 235))]


class Site:
    """The same two people at a place of their own, so that each incident has only one possible source."""

    count = 0

    def __init__(self, scene):
        Site.count += 1
        north_deg = Site.count / 100
        pose = HOVER.true_pose(scene.centre, 0)
        self.pose = pose._replace(latitude=pose.latitude + north_deg)
        self.people = [each._replace(latitude=each.latitude + north_deg) for each in scene.positions]

    def is_found(self, up, drone):
        features = [each for each in up.get("incidents")["features"] if drone in each["properties"]["drones"]]
        markers = [position_of(each) for each in features if each["geometry"]]
        return all(any(distance_m(person, marker) < 3 for marker in markers) for person in self.people)


@pytest.fixture(scope="module")
def scene():
    return draw_scene(PEOPLE, size_m=(50, 50), seed=3)


@pytest.fixture(scope="module")
def clip(scene, tmp_path_factory):
    return read_clip(
        write_flight(scene, HOVER, tmp_path_factory.mktemp("hover") / "hover.ts"), HOVER.frame_rate
    )


class Operation:
    """An `up` that can be stopped and started again, on other ports but for those that pilots know."""

    def __init__(self, folder):
        self.folder, self.exits = folder, ExitStack()
        (folder / "config.yaml").write_text(json.dumps({"sources": free_ports()}))

    def start(self):
        self.up = self.exits.enter_context(Running("up", self.folder, "--config", "config.yaml"))

    def run(self, *arguments, status=0):
        result = run(*arguments, "--data-dir", self.up.data_dir)
        assert result.returncode == status, result.stderr
        return result

    def drone(self, name):
        return next(each for each in self.up.get("drones") if each["id"] == name)

    @contextmanager
    def streaming(self, *arguments):
        output = self.folder / "stream.txt"
        with output.open("w") as file:
            command = [*SKYSWEEP, "stream", *arguments, "--data-dir", self.up.data_dir]
            process = subprocess.Popen(command, stdout=file, stderr=file)
        try:
            yield output
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(signal.SIGINT)
            status = process.wait(90)
        assert status == 0 and "Traceback" not in output.read_text()
        assert Camera.PASSWORD not in output.read_text()
        assert not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children)


@pytest.fixture(scope="module")
def operation(tmp_path_factory):
    operation = Operation(tmp_path_factory.mktemp("live"))
    with operation.exits:
        operation.start()
        yield operation


@pytest.fixture(scope="module")
def fleet(operation, camera, clip):
    """Adds three drones. For each, a context in which it hovers over a site; leaving it cuts the links."""
    assert not operation.up.named(("mediamtx", "mosquitto"))
    klv_port, mavlink_port = udp_port(), udp_port()
    printed = operation.run("drones", "add", "dji", "--telemetry", "dji").stdout
    push, page = re.search(r"rtmp://\S+", printed)[0], re.search(r"http://\S+", printed)[0]
    mavlink = "--telemetry", f"udp://:{mavlink_port}", "--focal-35mm", 24
    operation.run("drones", "add", "px4", "--video", camera.read_url("rtsp", "px4"), *mavlink)
    operation.up.http.post(
        "/api/v1/drones", json={"id": "klv", "video": f"udp://:{klv_port}"}
    ).raise_for_status()
    account = sign_in(page, "RC1").json()["mqtt"]

    @contextmanager
    def dji(site):
        wait_for(lambda: operation.drone("dji")["source"]["started"])
        with Controller(account, "RC1") as controller, Sender(push, clip):
            controller.announce("AIR1")
            with repeating(lambda: controller.report("AIR1", site.pose), 0.5):
                yield

    @contextmanager
    def px4(site):
        with Sender(camera.feed_url("rtsp", "px4"), clip), mavlink_over_udp(mavlink_port, site.pose):
            yield

    return {"dji": dji, "px4": px4, "klv": lambda site: Sender(udp_url(klv_port), clip, lambda _: site.pose)}


def fly(operation, fleet, scene, names):
    sites = {name: Site(scene) for name in names}
    with ExitStack() as links:
        for name, site in sites.items():
            links.enter_context(fleet[name](site))
        for name, site in sites.items():
            wait_for(lambda name=name, site=site: site.is_found(operation.up, name))


def test_each_kind_of_drone_finds_people_before_and_after_its_links_are_cut(operation, fleet, scene):
    assert {operation.drone(name)["state"] for name in fleet} == {"waiting"}
    for _ in range(2):
        fly(operation, fleet, scene, fleet)
        wait_for(lambda: all(operation.drone(name)["source"]["video_problem"] for name in fleet))
    assert "no video is being pushed" in operation.run("drones", "list").stdout


def test_everything_listens_on_loopback_and_no_secret_shows(operation, fleet):
    up, key = operation.up, operation.up.get("drones/dji/addresses")["rtmp"].rpartition("/")[2]
    assert up.named("mediamtx") and up.named("mosquitto")
    (service,) = [each for each in up.children() if each.cmdline()[2:4] == ["-m", "skysweep.sources.service"]]
    for process in [service, *service.children(recursive=True)]:
        for connection in process.net_connections("inet"):
            assert ipaddress.ip_address(connection.laddr.ip).is_loopback, (process.name(), connection)
    shown = [log.read_text() for log in (up.data_dir / "logs").iterdir()]
    shown += [up.output.read_text(), json.dumps(up.get("drones")), *(str(p.cmdline()) for p in up.children())]
    assert not any(secret in text for text in shown for secret in (Camera.PASSWORD, key))


def test_a_paused_drone_is_not_received_until_it_is_resumed(operation, fleet, scene):
    site = Site(scene)
    operation.run("drones", "pause", "klv")
    wait_for(lambda: not operation.drone("klv")["source"]["started"])
    with fleet["klv"](site):
        fly(operation, fleet, scene, ["px4"])  # As long as a finding takes.
        assert operation.drone("klv")["state"] == "paused" and not site.is_found(operation.up, "klv")
        operation.run("drones", "resume", "klv")
        wait_for(lambda: site.is_found(operation.up, "klv"))


def test_a_source_that_is_not_there_gets_one_line(operation, camera):
    result = operation.run("stream", camera.read_url("rtsp", "absent"), "--drone", "a", status=1)
    (line,) = result.stderr.splitlines()
    assert (
        f"rtsp://127.0.0.1:{camera.ports['rtsp']}" in line and "404" in line and Camera.PASSWORD not in line
    )


def test_stream_pulls_srt_and_takes_posted_poses(operation, camera, clip, scene):
    site = Site(scene)
    pose = {name: value for name, value in site.pose._asdict().items() if name != "time_s"}
    with (
        operation.streaming(camera.read_url("srt", "h264"), "--drone", "srt", "--wait"),
        Sender(camera.feed_url("srt", "h264"), clip),
        repeating(lambda: operation.up.http.post("/api/v1/drones/srt/poses", json=pose)),
    ):
        wait_for(lambda: site.is_found(operation.up, "srt"))


def test_a_card_imported_twice_counts_nobody_twice(operation, search, tmp_path):
    for file in (search.videos[0], search.videos[0].with_suffix(".SRT")):
        shutil.copy(file, tmp_path)
    with VideoFile(search.videos[0]) as video:
        (tmp_path / "photo.jpg").write_bytes(encode_jpeg(next(video.frames())[1]))
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    seen = []
    settings = find_operation(load_settings(data_dir=operation.up.data_dir))
    log, store = open_log(settings), Store(connect(settings))

    def is_analysed():
        unread = unread_video(log, store, math.inf).durations_ms
        return "card" not in unread and "card" not in store.backlog.waiting_s()

    for outcome in "Sent 2 of 3 files", "2 already analysed":
        result = operation.run("import", tmp_path, "--drone", "card", status=1)
        assert "broken.mp4" in result.stderr and outcome in result.stdout
        wait_for(is_analysed)
        wait_for(lambda: not operation.up.get("status")["unexamined"])
        features = operation.up.get("incidents")["features"]
        seen.append([each for each in features if "card" in each["properties"]["drones"]])
    assert sum(each["geometry"] is not None for each in seen[0]) >= 5
    assert seen[0] == seen[1]


def test_drones_and_spooled_video_survive_a_restart_of_everything(operation, fleet, camera, clip, scene):
    port, missed = udp_port(), Site(scene)
    arguments = camera.read_url("rtmp", "far"), "--drone", "far", "--wait"
    arguments += "--telemetry", f"udp://:{port}", "--focal-35mm", "24"
    operation.run("drones", "remove", "px4")

    def keyframes():
        files = operation.up.data_dir.glob("spool/*/0*")
        return sum(file.stat().st_size > 0.9 * len(clip.packets[0][3]) for file in files)

    with operation.streaming(*arguments) as output:
        with Sender(camera.feed_url("rtmp", "far"), clip):
            wait_for(lambda: re.search("video from .* receiving", output.read_text()))
            assert operation.up.interrupt() == 0
            wait_for(lambda: not operation.up.survivors(), 10)
        wait_for(lambda: "trying again" in output.read_text())
        with mavlink_over_udp(port, missed.pose), Sender(camera.feed_url("rtmp", "far"), clip):
            before = keyframes()
            wait_for(lambda: keyframes() >= before + 6)
    assert "stay in the spool" in output.read_text()
    with operation.streaming(*arguments) as output:  # Its source stays away: all it has is the backlog.
        wait_for(lambda: "spooling" in output.read_text())
        operation.start()
        wait_for(lambda: missed.is_found(operation.up, "far"))
    assert "px4" not in [each["id"] for each in operation.up.get("drones") if each["source"]]
    fly(operation, fleet, scene, ["dji"])  # At the same address, with the same account.
