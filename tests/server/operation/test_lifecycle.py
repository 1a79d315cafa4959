import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from skysweep.core.redis_client import connect
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.messages import PoseReport
from skysweep.geo.pose import Pose
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.unread import unread_video
from skysweep.pipeline.live.worker import Worker
from skysweep.search.archives.archive import read_parts
from skysweep.search.store import keys
from skysweep.search.store.operation import Operation
from skysweep.search.store.store import Store
from skysweep.server import lifecycle
from skysweep.server.lifecycle import Lifecycle
from skysweep.server.startup.stack import local_servers
from skysweep.sources.spool import Spool
from tests.pipeline.rig import drain, send
from tests.search.tracking.world import Pass, merge_all
from tests.support import wait_for

PLACE = {"latitude": 43.5, "longitude": 16.4}


def incidents(http):
    return http.get("incidents").json()["features"]


def test_closing_waits_for_the_actors_and_stops_edits_until_reopened(http, store, operation):
    current = http.get("operation").json()["id"]
    store.redis.set(keys.heartbeat(0), f"{current}:open")
    with ThreadPoolExecutor(1) as pool:
        closing = pool.submit(http.post, "operation/close")
        wait_for(lambda: store.operation.is_closed())
        assert http.post("incidents", json=PLACE).status_code == 409
        assert not closing.done()
        store.redis.set(keys.heartbeat(0), f"{current}:closed")
        assert closing.result().json()["state"] == "closed"
    assert "Search: open" in operation("reopen").output
    assert http.post("incidents", json=PLACE).status_code == 201


def test_a_new_operation_keeps_the_old_one_which_can_be_restored(http, store, settings, operation):
    merge_all(store, Pass("alpha").looks([(0, 0), (5, 5)]))
    http.post("incidents/1/edits", json={"action": "confirm", "edit": 0}).raise_for_status()
    http.post("drones", json={"id": "bravo"})
    token = http.post("tokens", json={"name": "Day desk", "role": "viewer"}).json()
    assert operation("rename", "../North ridge", "--time-zone", "Europe/Zagreb").exit_code == 0
    before = incidents(http), http.get("incidents/1").json(), http.get("operation").json()
    output = operation("new", "Lake").output
    (kept,) = (settings.data_dir / "archives").iterdir()
    assert str(kept) in output and "Lake: open" in output
    assert incidents(http) == [] and [each["id"] for each in http.get("drones").json()] == ["bravo"]
    assert http.get("tokens").json()[0]["id"] == token["id"]
    assert "North ridge: closed" in operation("restore", kept).output
    assert "not empty" in operation("restore", kept).output
    operation("reopen")
    assert (incidents(http), http.get("incidents/1").json(), http.get("operation").json()) == before
    assert http.post("incidents", json=PLACE).json()["properties"]["id"] == 3


def test_an_edit_that_lands_during_the_archiving_is_in_the_archive(store, settings, monkeypatch):
    write_archive, late = lifecycle.write_archive, [Pass("late").looks([(0, 0)])]

    def write_then_edit(*arguments):
        write_archive(*arguments)
        merge_all(store, late.pop() if late else [])

    monkeypatch.setattr(lifecycle, "write_archive", write_then_edit)
    merge_all(store, Pass("alpha").looks([(0, 0)]))
    kept = Lifecycle(store, settings).start_new(Operation()).archive
    (drones,) = [part.items[::2] for part in read_parts(kept) if part.key == keys.DRONES.encode()]
    assert sorted(drones) == [b"alpha", b"late"]


def test_the_search_goes_on_if_the_old_operation_cannot_be_kept(http, store, settings, operation):
    merge_all(store, Pass("alpha").looks([(0, 0)]))
    before = http.get("operation").json()
    (settings.data_dir / "archives").touch()
    assert "cannot be used" in operation("new", "Lake").output
    assert "not a Skysweep archive" in operation("restore", __file__).output
    assert "IANA" in operation("new", "Lake", "--time-zone", "Mars/Olympus").output
    assert http.get("operation").json() == before and len(incidents(http)) == 1


def test_a_backup_restores_after_a_purge_that_must_be_confirmed(http, store, operation, tmp_path):
    merge_all(store, Pass("alpha").looks([(0, 0)]))
    before, backup = incidents(http), tmp_path / "backup.skysweep"
    assert operation("archive", backup).exit_code == 0
    assert "exists" in operation("archive", backup).output
    assert "nothing was deleted" in operation("purge", input="yes\n").output
    assert http.delete("operation").status_code == 422
    assert http.delete("operation", params={"confirm": "an-earlier-one"}).status_code == 409
    assert incidents(http) == before and not store.operation.is_closed()
    assert operation("purge", input="Search\n").exit_code == 0
    assert incidents(http) == [] and http.get("incidents/1/picture").status_code == 404
    assert http.put("operation/archive", content=backup.read_bytes()[:-30]).status_code == 422
    assert not store.operation.is_closed()
    assert operation("restore", backup).exit_code == 0
    assert incidents(http) == before


def test_a_purge_leaves_no_picture_or_video_on_disk(settings):
    marks = {name: os.urandom(64) for name in ("picture", "video", "spool")}

    def on_disk():
        files = [file.read_bytes() for file in settings.data_dir.rglob("*") if file.is_file()]
        return {name for name, mark in marks.items() if any(mark in file for file in files)}

    with (
        local_servers(settings.model_copy(update={"redis_url": None})) as stack,
        connect(stack.settings) as redis,
    ):
        stack.wait_until_ready()
        with (
            closing(open_log(stack.settings).writer()) as writer,
            closing(Spool(settings.data_dir, "a", 2**20)) as spool,
        ):
            redis.hset(keys.PICTURES, "run", marks["picture"])
            writer.append("a", marks["video"])
            spool.push(marks["spool"])
            assert on_disk() == marks.keys()
            Lifecycle(Store(redis), stack.settings).purge(Store(redis).operation.current().id)
            assert on_disk() == set()


def test_deferred_video_is_not_left_behind_unasked(store, operation):
    store.redis.hset(keys.WAITING_MS, "alpha", 41_500)
    assert "42 s of video is not analysed" in operation("new", "Lake").output
    assert "Lake: open" in operation("new", "Lake", "--force").output


@pytest.fixture
def actor(store, settings):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool, ExitStack() as exits:
        exits.callback(stop.set)
        pool.submit(Worker(settings, 0, stop).run)
        wait_for(lambda: store.redis.exists(keys.heartbeat(0)))
        yield


@pytest.fixture
def flight(search):
    return list(read_file(search.videos[0], "east", pytest.fail))


def has_read_everything(store, settings):
    return not unread_video(open_log(settings), store, time.time()).ends


@pytest.mark.usefixtures("actor")
def test_video_that_came_after_the_closing_goes_into_the_old_archive(http, store, settings, flight):
    http.post("operation/close").raise_for_status()
    send(settings, flight)
    started = http.post("operation/new", json={"name": "Lake"}).raise_for_status().json()
    assert started["late_alerts"] == 5
    wait_for(lambda: has_read_everything(store, settings))
    assert incidents(http) == []
    http.put("operation/archive", content=Path(started["archive"]).read_bytes()).raise_for_status()
    assert sum(each["properties"]["alert"] for each in incidents(http)) == 5


def test_unread_video_is_left_only_by_force_and_never_enters_the_next(store, settings, operation, flight):
    operation("close")
    send(settings, flight)
    assert "s of video is not analysed" in operation("new", "Lake").output
    assert "Lake: open" in operation("new", "Lake", "--force").output
    assert drain(store, Models(settings, 1))["features"] == []
    (kept,) = (settings.data_dir / "archives").iterdir()
    operation("restore", kept)
    assert store.drone("east").gap_s > 3


def test_live_video_of_the_last_search_that_comes_late_is_refused_aloud(http, store, settings, flight):
    def live(name, started_at):
        changes = {"id": name, "clock": "arrival", "edition": "", "started_at": started_at}
        recording = flight[0].recording.model_copy(update=changes)
        return [chunk.model_copy(update={"recording": recording}) for chunk in flight]

    store.redis.hset(keys.OPERATION, "started_at", "2026-01-01T00:00:00Z")
    http.post("operation/new", json={"name": "Lake"}).raise_for_status()
    send(settings, live("spooled", time.time() - 600))
    tools = Models(settings, 1)
    assert drain(store, tools)["features"] == []
    assert "flown before this operation" in str(http.get("status").json()["alarms"])
    send(settings, live("fresh", time.time()))
    assert sum(each["properties"]["alert"] for each in drain(store, tools)["features"]) == 5


@pytest.mark.usefixtures("actor")
def test_a_controller_that_sends_poses_does_not_block_a_restore(http, store, settings, operation, tmp_path):
    merge_all(store, Pass("alpha").looks([(0, 0)]))
    operation("archive", backup := tmp_path / "backup.skysweep")
    operation("new", "Lake")
    send(settings, [PoseReport(drone="parked", poses=[Pose(time.time(), 43.5, 16.4, 0)])])
    wait_for(store.drones)
    assert operation("restore", backup).exit_code == 0
    assert len(incidents(http)) == 1
