import socket
from datetime import datetime

import pytest
from lxml import etree

from skysweep.core.errors import InputError
from skysweep.core.settings import load_settings
from skysweep.geo.earth import Position, distance_m
from skysweep.server.handoff import service, tak, webhooks
from skysweep.server.handoff.service import handing_off
from tests.server.handoff.receivers import SECRET, Hook, Tak, UdpTak, demanding_tls, serving
from tests.support import wait_for


@pytest.fixture
def sending(redis_settings, store, monkeypatch):
    for module in tak, webhooks:
        monkeypatch.setattr(module, "POLL_S", 0.05)
    monkeypatch.setattr(service, "_FIRST_RETRY_S", 0.05)
    monkeypatch.setattr(service, "_LONGEST_RETRY_S", 0.2)

    def start(**handoff):
        chosen = load_settings(handoff=handoff).handoff
        return handing_off(redis_settings.model_copy(update={"handoff": chosen}))

    return start


def soon(condition):
    return wait_for(condition, timeout_s=30)


def test_webhooks_follow_confirmed_people_and_nobody_else(desk, sending):
    first, second, rock, _unreviewed = desk.find(4)
    desk.edit(rock, "dismiss", reason="object")
    steps = [
        (first, "confirm", {}, [("confirmed", first)]),
        (first, "note", {"text": "diabetic"}, []),
        (first, "assign", {"team": "Team 2"}, [("assigned", first)]),
        (first, "move", {"latitude": 43.5002, "longitude": 16.4}, [("assigned", first)]),
        (first, "dismiss", {"reason": "animal"}, [("retracted", first)]),
        (second, "confirm", {}, [("confirmed", second)]),
        (second, "undo", {}, [("retracted", second)]),
        (second, "rescue", {}, [("rescued", second)]),
    ]
    with serving(Hook()) as hook, sending(webhooks=[hook.setting]):
        expected = []
        for number, action, fields, news in steps:
            desk.edit(number, action, **fields)
            expected += news
            soon(lambda: hook.heard == expected)  # noqa: B023
    data = [body["data"] for body in hook.accepted]
    assert (data[2]["team"], data[2]["latitude"], data[2]["error_m"]) == ("Team 2", 43.5002, 10)
    assert [each["cause"] for each in data if "cause" in each] == ["dismissed", "undone"]
    assert "diabetic" not in str(data) and "picture" not in str(data)
    sequences = [body["sequence"] for body in hook.accepted]
    assert sequences == sorted(set(sequences))


def test_a_merge_and_a_new_operation_retract(desk, sending):
    keeper, twin = desk.find(2)
    desk.edit(twin, "confirm")
    with serving(Hook()) as hook, sending(webhooks=[hook.setting]):
        soon(lambda: hook.heard)
        desk.edit(twin, "merge", into=keeper)
        soon(lambda: hook.heard[1:] == [("confirmed", keeper), ("retracted", twin)])
        assert hook.accepted[-1]["data"]["merged_into"] == keeper
        desk.store.operation.change(id="next")
        soon(lambda: len(hook.heard) == 5)
    old, new = (body["data"] for body in hook.accepted[3:])
    assert (old["uid"], old["cause"]) == (hook.accepted[1]["data"]["uid"], "operation_ended")
    assert new["uid"] == f"skysweep-next-{keeper}"


def test_nothing_is_lost_or_repeated_across_outages_and_restarts(desk, sending):
    one, two, three = desk.find(3)
    with serving(Hook(503)) as hook:
        for number in three, one, two:
            desk.edit(number, "confirm")
        with sending(webhooks=[hook.setting]):
            soon(lambda: len(hook.tries) >= 3)
            (message,) = soon(lambda: desk.store.handoff.failures())
            assert "answers 503" in message and "private" not in message
        hook.status = 204
        with sending(webhooks=[hook.setting]):
            soon(lambda: len(hook.heard) == 3)
            desk.edit(two, "rescue")
            soon(lambda: len(hook.heard) == 4)
            desk.edit(one, "reopen")
            soon(lambda: len(hook.heard) == 5)
            assert not desk.store.handoff.failures()
        assert hook.heard[:4] == [
            ("confirmed", three),
            ("confirmed", one),
            ("confirmed", two),
            ("rescued", two),
        ]
        assert len({str(each[1:]) for each in hook.tries if each[2]["data"]["id"] == three}) == 1
        desk.edit(three, "dismiss", reason="other")
        with sending(webhooks=[hook.setting]):
            soon(lambda: hook.heard[-1] == ("retracted", three))
        # The last one before the stop may come again, under the same id.
        assert len({name for status, name, _ in hook.tries if status == 204}) == 6


def test_a_silent_or_redirecting_receiver_holds_up_no_other(desk, sending):
    (person,) = desk.find(1)
    desk.edit(person, "confirm")
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        serving(Hook(307)) as moved,
        serving(Hook()) as elsewhere,
        serving(Hook()) as well,
    ):
        moved.location = elsewhere.setting["url"]
        never = {"url": f"http://127.0.0.1:{silent.getsockname()[1]}", "secret": SECRET}
        with sending(webhooks=[never, moved.setting, well.setting]):
            soon(lambda: well.heard and len(moved.tries) > 1)
            assert any("redirects are not followed" in message for message in desk.store.handoff.failures())
        assert not elsewhere.tries


def events(server, kind):
    return [event for event in map(etree.fromstring, server.events) if event.get("type") == kind]


@pytest.mark.parametrize("transport", ["tcp", "udp", "pem", "p12"])
def test_tak_gets_a_neutral_marker_and_its_deletion(desk, sending, tmp_path, transport):
    person, _unreviewed = desk.find(2)
    options = {
        "pem": {"certificate": tmp_path / "skysweep.crt", "key": tmp_path / "skysweep.key"},
        "p12": {"certificate": tmp_path / "skysweep.p12", "password": "100%"},
    }.get(transport, {})
    options |= {"ca_file": tmp_path / "takserver.crt", "server_name": "takserver"} if options else {}
    server = UdpTak() if transport == "udp" else Tak(demanding_tls(tmp_path) if options else None)
    with serving(server), sending(tak={"url": server.url, **options}):
        desk.edit(person, "assign", team="<Team & 2>")
        (marker,) = soon(lambda: events(server, "a-n-G"))
        desk.edit(person, "dismiss", reason="object")
        (deletion,) = soon(lambda: events(server, "t-x-d-d"))
    place, point = desk.store.incident(person).place, marker.find("point")
    assert distance_m(Position(float(point.get("lat")), float(point.get("lon"))), place.position) < 0.8
    assert 0 <= float(point.get("ce")) - place.error_m < 1
    assert marker.find("detail/contact").get("callsign") == f"Person {person}"
    assert "Assigned to <Team & 2>." in marker.findtext("detail/remarks")
    assert deletion.find("detail/link").get("uid") == marker.get("uid")
    assert len(server.events) == 2


def test_markers_and_deletions_are_valid_and_sent_again_before_they_go_stale(desk, sending, validate):
    person, mistake = desk.find(2)
    desk.edit(person, "confirm")
    desk.edit(mistake, "confirm")
    with serving(Tak()) as server, sending(tak={"url": server.url, "stale_s": 3}):
        soon(lambda: len(server.events) >= 2)
        desk.edit(mistake, "undo")
        soon(lambda: len(events(server, "t-x-d-d")) >= 2)
    first, again, *_ = (each for each in events(server, "a-n-G") if each.get("uid").endswith(f"-{person}"))
    lasts = datetime.fromisoformat(first.get("stale")) - datetime.fromisoformat(first.get("time"))
    assert (round(lasts.total_seconds()), again.get("stale") > first.get("stale")) == (3, True)
    for event in server.events:
        validate(event, "Event.xsd")


def test_a_tak_server_that_drops_the_link_gets_everything_again(desk, sending):
    desk.edit(*desk.find(1), "confirm")
    with serving(Tak()) as server, sending(tak={"url": server.url}):
        soon(lambda: server.events)
        server.drop()
        soon(lambda: len(server.events) == 2 and not desk.store.handoff.failures())


@pytest.mark.parametrize(("ours", "trusted"), [("skysweep", "stranger"), ("stranger", "takserver")])
def test_a_wrong_certificate_on_either_side_raises_an_alarm(desk, sending, tmp_path, ours, trusted):
    desk.edit(*desk.find(1), "confirm")
    with serving(Tak(demanding_tls(tmp_path))) as server:
        files = {"certificate": tmp_path / f"{ours}.p12", "ca_file": tmp_path / f"{trusted}.crt"}
        setting = {"url": server.url, "server_name": "takserver", **files}
        with sending(tak={**setting, "password": "100%"}):
            assert server.url in soon(lambda: desk.store.handoff.failures())[0]
        with pytest.raises(InputError, match="cannot be used"), sending(tak={**setting, "password": "wrong"}):
            pass
    assert not server.events


def test_nothing_is_sent_by_default(store):
    assert service.open_receivers(store, load_settings()) == []


@pytest.mark.parametrize(
    ("handoff", "cause"),
    [
        ({"tak": {}}, "url: Field required"),
        ({"tak": {"url": "tcp://127.0.0.1"}}, "expected tls://host:port"),
        ({"tak": {"url": "file://127.0.0.1:1"}}, "expected tls://host:port"),
        ({"tak": {"url": "tls://127.0.0.1:1"}}, "needs `certificate`"),
        ({"tak": {"url": "tcp://127.0.0.1:1", "certificate": __file__}}, "not tls://"),
        ({"webhooks": [{"url": "ftp://127.0.0.1/private", "secret": SECRET}]}, "http://"),
        ({"webhooks": [{"url": "http://127.0.0.1", "secret": "private"}]}, "openssl rand"),
        ({"webhooks": [{"url": "http://127.0.0.1", "secret": SECRET}] * 2}, "the same url"),
    ],
)
def test_bad_settings_are_refused_without_showing_secrets(handoff, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_settings(handoff=handoff)
    assert "private" not in str(refusal.value)
