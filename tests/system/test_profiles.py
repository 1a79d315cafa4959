"""The same end-to-end tests on both profiles, with every real service. They run in order."""

import ipaddress
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import itemgetter

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from skysweep.geo.earth import distance_m
from skysweep.lab.loadtest.scoring import position_of, read_truth, score
from tests.server.web.desk import LAPTOP, Desk
from tests.support import run, wait_for
from tests.system.running import Running, chromium

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def results():
    """Each profile's incidents, for the other to compare with."""
    return {}


@pytest.fixture(scope="module", params=["embedded", "fleet"])
def up(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    # The same frames on both profiles, however busy the machine is.
    (folder / "steady.yaml").write_text("ingest: {spare_looks: false, late_s: 600}")
    with Running("up", folder, "--profile", request.param, "--config", folder / "steady.yaml") as running:
        running.profile, running.folder = request.param, folder
        yield running


def kill(up, name):
    victims = up.named(name)
    assert victims
    for process in victims:
        process.kill()


def settled(up):
    """The incidents, once no closer look will change them."""
    wait_for(lambda: not up.get("status")["unexamined"], 120)
    return up.get("incidents")


def seen_by(up, drones):
    features = up.get("incidents")["features"]
    return {"features": [each for each in features if set(each["properties"]["drones"]) & set(drones)]}


def test_it_starts_healthy_closed_and_on_loopback(up):
    assert httpx.get(f"{up.url}/healthz", trust_env=False).status_code == 200
    assert httpx.get(f"{up.url}/api/v1/incidents", trust_env=False).status_code == 401
    assert up.get("incidents") == {"type": "FeatureCollection", "features": [], "next": None}
    names = {name for name in ("redis-server", "raylet", "java", "tritonserver") if up.named(name)}
    assert {"redis-server", "raylet"} <= names
    assert ({"java", "tritonserver"} <= names) == (up.profile == "fleet")
    for process in [psutil.Process(up.process.pid), *up.children()]:
        with suppress(psutil.NoSuchProcess):  # Ray ends the workers that it started ahead.
            assert "dashboard.py" not in " ".join(process.cmdline())
            for connection in process.net_connections("tcp"):
                address = ipaddress.ip_address(connection.laddr.ip.removeprefix("::ffff:"))
                assert address.is_loopback, (process.name(), connection)


def test_an_incident_appears_on_the_map(up, search):
    with chromium() as browser:
        desk = Desk(browser.new_context(**LAPTOP))
        page = desk.page
        page.goto(up.url)
        expect(page.get_by_label("Token")).to_be_visible()
        page.goto(up.link)
        expect(desk.ready().rows("alert")).to_have_count(0)
        up.stream(search.videos[0], MARKUP)
        up.wait_until_ended(MARKUP)
        expect(desk.rows("alert")).to_have_count(5, timeout=30_000)
        desk.drawn("people-pin", lambda pins: sum(pin.get("point_count", 1) for pin in pins) == 5)
        desk.rows("alert").first.click()
        expect(page.locator("#runs")).to_contain_text(MARKUP)
        expect(page.locator("#crops img").first).to_have_js_property("naturalWidth", 288)
        expect(page.locator("#drones")).to_contain_text(MARKUP)
        expect(page.locator("#simulated")).to_be_hidden()
    assert desk.problems == []
    assert all(url.startswith((up.url, "data:", "blob:")) for url in desk.urls)
    assert up.get("coverage")["searched_ha"] > 0.1
    first = up.get("incidents")["features"][0]["id"]
    for name, kind in ("frame", "image/jpeg"), ("clip", "video/mp4"):
        assert up.http.get(f"/api/v1/incidents/{first}/{name}").headers["content-type"] == kind


def test_a_second_drone_joins_the_same_incidents_as_on_the_other_profile(up, search, results):
    up.stream(search.videos[1])
    up.wait_until_ended("west")
    results[up.profile] = incidents = up.get("incidents")
    result = score(incidents, search.people)
    assert (result.found, result.false_alerts, result.inside_radius) == (5, 0, 1)
    assert all(each["properties"]["drones"] == [MARKUP, "west"] for each in incidents["features"][:5])
    assert next(drone for drone in up.get("drones") if drone["id"] == "west")["weather"]["fog"] > 0.5
    # By number, since postures come in their own time and change the order.
    both = (
        sorted(each["features"], key=itemgetter("id"))
        for each in (incidents, results.get("embedded", incidents))
    )
    for ours, theirs in zip(*both, strict=True):
        assert distance_m(position_of(ours), position_of(theirs)) < 0.05
        assert ours["properties"]["confidence"] == pytest.approx(theirs["properties"]["confidence"], abs=0.01)
        for name in ("id", "alert", "drones", "sightings", "first_seen", "last_seen"):
            assert ours["properties"][name] == theirs["properties"][name]


def test_video_with_no_telemetry_alerts_without_a_position(up, search, tmp_path):
    up.stream(shutil.copy(search.videos[0], tmp_path / "blind.mp4"))
    up.wait_until_ended("blind")
    features = seen_by(up, ["blind"])["features"]
    assert all(each["geometry"] is None for each in features)
    assert 4 <= sum(each["properties"]["alert"] for each in features) <= 6


def test_real_imagery_streamed_live(up, shared_data):
    names = ["alpha", "bravo", "charlie"]

    def fly(name):
        return run("stream", shared_data / f"flights/{name}.mp4", "--drone", name, "--data-dir", up.data_dir)

    with ThreadPoolExecutor(3) as pool:
        assert [sent.returncode for sent in pool.map(fly, names)] == [0, 0, 0]
    up.wait_until_ended(*names)
    result = score(seen_by(up, names), *read_truth(shared_data / "flights/truth.geojson"))
    print(up.profile, result)
    assert result.found >= 16
    assert result.false_alerts <= 4
    assert result.median_error_m < 2


def test_work_goes_on_after_actors_and_servers_are_killed(up, search):
    before = settled(up)
    for name in ["ray::IngestActo", "redis-server", *(["tritonserver"] if up.profile == "fleet" else [])]:
        kill(up, name)
    wait_for(lambda: up.named("redis-server"))
    wait_for(lambda: up.http.get("/api/v1/incidents").is_success)
    assert up.get("incidents") == before
    up.stream(search.videos[1], "relief")
    up.wait_until_ended("relief")
    assert score(seen_by(up, ["relief"]), search.people)[:2] == (5, 0)


def test_a_second_up_is_refused_clearly(up, tmp_path):
    same_port = run("up", "--port", up.port, "--data-dir", tmp_path)
    same_folder = run("up", "--data-dir", up.data_dir)
    assert (same_port.returncode, same_folder.returncode) == (1, 1)
    assert f"port {up.port} cannot be used" in same_port.stderr.splitlines()[-1]
    assert "already running" in same_folder.stderr.splitlines()[-1]


def test_ctrl_c_leaves_nothing_and_a_restart_finds_everything(up, search):
    before = settled(up)
    picture = up.http.get(before["features"][0]["properties"]["picture"]).content
    assert up.interrupt() == 0
    wait_for(lambda: not up.survivors(), 5)
    assert "Traceback" not in up.output.read_text()
    assert not any(up.token in log.read_text() for log in (up.data_dir / "logs").iterdir())
    with Running("up", up.folder, "--profile", up.profile, "--config", up.folder / "steady.yaml") as again:
        assert again.token == up.token
        again.stream(search.videos[1], "west")  # A repeat, which must count nobody twice.
        again.wait_until_ended("west")
        assert json.dumps(again.get("incidents")) == json.dumps(before)
        assert again.http.get(before["features"][0]["properties"]["picture"]).content == picture
        servers = set(again.named(("redis-server", "java", "tritonserver")))
        again.process.kill()
        wait_for(lambda: not servers & set(again.survivors()), 60)
