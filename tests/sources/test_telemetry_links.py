"""MAVLink, and DJI's Cloud API through a real Mosquitto."""

import json
import socket
import time

import httpx
import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from skysweep.geo.pose import Pose
from skysweep.sources.registry import Registry, Source
from tests.sources.aircraft import mavlink_bytes, udp_port
from tests.sources.controller import Controller, sign_in
from tests.sources.logs import Tap, supervised
from tests.support import wait_for
from tests.system.running import chromium

MARKUP = "<b>one</b>\\ #+/"
# Pilot 2's bridge as its reference describes it, keeping each call.
BRIDGE = """
window.calls = [];
const data = { platformGetRemoteControllerSN: "RC1", platformGetAircraftSN: "" };
window.djiBridge = new Proxy({}, { get: (_, name) => (...values) => {
  calls.push([name, ...values]);
  return JSON.stringify({ code: 0, message: "", data: data[name] });
} });
"""


def at(latitude):
    return Pose(0.0, latitude, 8.0, 50.0, 30.0, -80.0, 0.0)


def add(settings, store, **fields):
    """With video on a silent UDP port unless given, so that MediaMTX is not needed."""
    source, registry = Source(**{"video": f"udp://:{udp_port()}", **fields}), Registry(store)
    registry.add(source)
    status = wait_for(
        lambda: (found := registry.statuses().get(source.id)) and (found.started or found.error) and found
    )
    assert status.error is None
    return source.access_addresses(settings.sources)


def test_mavlink_over_tcp_is_reconnected_and_timed_by_arrival(settings, store):
    tap, before = Tap(settings), time.time()
    with socket.create_server(("127.0.0.1", 0)) as autopilot, supervised(settings):
        autopilot.settimeout(60)
        add(settings, store, id="a", telemetry=f"tcp://127.0.0.1:{autopilot.getsockname()[1]}")
        for latitude in (1, 2):
            with autopilot.accept()[0] as connection:
                connection.sendall(b"noise" + mavlink_bytes(at(latitude)))
        wait_for(lambda: len(tap.poses("a")) == 2)
    assert [(pose.latitude, pose.pitch_deg) for pose in tap.poses("a")] == [(1, -80), (2, -80)]
    assert all(before < pose.time_s < time.time() for pose in tap.poses("a"))
    assert not (settings.data_dir / "mediamtx").exists() and not (settings.data_dir / "mosquitto").exists()


def test_a_controller_speaks_only_for_its_own_drone(settings, store):
    tap, registry = Tap(settings), Registry(store)
    with supervised(settings):
        pages = [add(settings, store, id=name, telemetry="dji")["dji_pilot"] for name in (MARKUP, "two")]
        assert sign_in(pages[0][:-1], "RC1").status_code == 404
        assert sign_in(pages[0], "RC1\ntopic #").status_code == 422
        accounts = [
            sign_in(page, serial).json()["mqtt"] for page, serial in zip(pages, ["RC1", "RC2"], strict=True)
        ]
        assert sign_in(pages[1], "RC1").status_code == 409
        with Controller({**accounts[0], "password": "wrong"}, "RC1") as stranger:
            assert stranger.verdicts.get(timeout=60).is_failure
        with Controller(accounts[0], "RC1") as one, Controller(accounts[1], "RC2") as two:
            reply = one.announce("AIR1")
            assert (reply["tid"], reply["bid"], reply["data"]) == ("t-1", "b-1", {"result": 0})
            two.announce("AIR2")
            two.report("AIR1", at(66)).wait_for_publish(60)
            one.report("RC1", at(77)).wait_for_publish(60)  # Where the pilot stands.
            one.client.publish("thing/product/AIR1/osd", b"\xff{")
            wait_for(lambda: one.report("AIR1", at(1)) and tap.poses(MARKUP))
            assert {(pose.latitude, pose.yaw_deg) for pose in tap.poses(MARKUP)} == {(1, 30)}
            assert tap.poses("two") == []
            registry.remove("two")
            wait_for(lambda: two.verdicts.get(timeout=60).is_failure)
            assert sign_in(pages[1], "RC2").status_code == 404


def test_the_pilot_page_connects_position_and_video(settings, store):
    licence = {"dji_app_id": 7, "dji_app_key": SecretStr("app-key"), "dji_licence": SecretStr("licence")}
    settings = settings.model_copy(update={"sources": settings.sources.model_copy(update=licence)})
    with supervised(settings), chromium() as browser:
        addresses = add(settings, store, id=MARKUP, video="push", telemetry="dji")
        page = browser.new_page()
        page.goto(addresses["dji_pilot"])
        expect(page.get_by_role("alert")).to_contain_text("Open this address in DJI Pilot 2")
        page.add_init_script(BRIDGE)
        page.reload()
        expect(page.locator("#video")).to_have_text("Starting", timeout=60_000)
        expect(page.locator("h1")).to_have_text(f"Skysweep: {MARKUP}")
        calls = page.evaluate("calls")
        assert calls[0] == ["platformVerifyLicense", "7", "app-key", "licence"]
        assert calls[-2][:2] == ["liveshareSetConfig", 2]
        assert json.loads(calls[-2][2]) == {"url": addresses["rtmp"]}
        thing = json.loads(next(call[2] for call in calls if call[:2] == ["platformLoadComponent", "thing"]))
        with Controller(thing, "RC1") as controller:
            assert controller.announce("AIR1")["data"] == {"result": 0}
        page.evaluate(f"{thing['connectCallback']}(true)")
        expect(page.locator("#position")).to_have_text("Connected")
        map_api = addresses["dji_pilot"].rpartition("/")[0] + "/api/v1/incidents"
        assert httpx.get(map_api, trust_env=False).status_code == 404


@pytest.mark.parametrize("port", ["rtmp_port", "mqtt_port", "pilot_port"])
def test_a_port_in_use_is_named_against_the_drone(settings, store, port):
    registry = Registry(store)
    with socket.create_server(("127.0.0.1", getattr(settings.sources, port))), supervised(settings):
        registry.add(Source(id="a", telemetry="dji"))
        assert f"sources.{port}" in wait_for(lambda: registry.statuses().get("a")).error
