import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from skysweep.incidents import keys
from skysweep.incidents.store import Store
from skysweep.operations import lifecycle
from skysweep.operations.archive import read_parts
from skysweep.operations.lifecycle import Lifecycle
from skysweep.operations.state import Operation, current_operation, is_closed
from skysweep.pipeline.backends import open_log
from skysweep.pipeline.backlog import WAITING_MS
from skysweep.pipeline.worker import Worker
from skysweep.services.redis_client import connect
from skysweep.services.stack import local_servers
from skysweep.sources.spool import Spool
from skysweep.transport.chunking import read_file
from tests.incidents.world import Pass, merge_all
from tests.pipeline.rig import send
from tests.support import wait_for

PLACE = {"latitude": 43.5, "longitude": 16.4}


def incidents(http):
    return http.get("incidents").json()["features"]


def test_closing_waits_for_the_actors_and_stops_edits_until_reopened(http, store, operation):
    current = http.get("operation").json()["id"]
    store.redis.set(keys.heartbeat(0), f"{current}:open")
    with ThreadPoolExecutor(1) as pool:
        closing = pool.submit(http.post, "operation/close")
        wait_for(lambda: is_closed(store.redis))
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
    kept = Lifecycle(store, settings).start_new(Operation())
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
    assert incidents(http) == before and not is_closed(store.redis)
    assert operation("purge", input="Search\n").exit_code == 0
    assert incidents(http) == [] and http.get("incidents/1/picture").status_code == 404
    assert http.put("operation/archive", content=backup.read_bytes()[:-30]).status_code == 422
    assert not is_closed(store.redis)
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
            Lifecycle(Store(redis), stack.settings).purge(current_operation(redis).id)
            assert on_disk() == set()


def test_deferred_video_is_not_left_behind_unasked(store, operation):
    store.redis.hset(WAITING_MS, "alpha", 41_500)
    assert "42 s of video is not analysed" in operation("new", "Lake").output
    assert "Lake: open" in operation("new", "Lake", "--force").output


def test_a_real_actor_puts_waiting_video_into_the_next_operation(http, store, settings, search):
    def analysed():
        return store.drone("east").ended and not store.drone("east").deferred_s

    stop, chunks = threading.Event(), list(read_file(search.videos[0], "east", pytest.fail))
    with ThreadPoolExecutor(1) as pool, ExitStack() as exits:
        exits.callback(stop.set)
        pool.submit(Worker(settings, 0, stop).run)
        wait_for(lambda: store.redis.exists(keys.heartbeat(0)))
        http.post("operation/close").raise_for_status()
        send(settings, chunks)
        assert http.post("operation/new", json={"name": "Lake"}).json()["archive"] is None
        wait_for(analysed)
    assert sum(each["properties"]["alert"] for each in incidents(http)) == len(search.people)
