import asyncio
import base64
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from fastapi.testclient import TestClient

from skysweep.core.errors import ServiceError
from skysweep.core.settings.handoff import HandoffSettings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.log import partition_of
from skysweep.footage.transport.messages import decode, encode
from skysweep.footage.video.files import decode_picture, encode_jpeg
from skysweep.search.incidents.looks import Sighting
from skysweep.search.media import retention as keeper
from skysweep.search.media.crops import crop_picture
from skysweep.search.media.footage import Moment, remember_files
from skysweep.search.media.replay import purge_video
from skysweep.search.media.retention import retain_footage, retaining_footage
from skysweep.search.store import keys
from skysweep.search.store.progress import queue_index_entry
from skysweep.server.api.app import create_app
from skysweep.server.api.throttle import MAX_WAITING, ThrottledWorker
from tests.search.media.test_excerpts import shown
from tests.search.tracking.world import merge_all, unlocated
from tests.support import TOKEN, frame_number, wait_for, write_counter_video
from tests.system.running import chromium

BOX = 60, 30, 90, 60


@pytest.fixture
def client(redis_settings, store):
    with TestClient(create_app(redis_settings), headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        yield client


def in_fog():
    image = np.full((96, 160, 3), 150, np.uint8)
    image[38:52, 70:80] = 142
    return image


def sight(store, path, video_time_s, drone="alpha", score=0.95):
    """Merge one sighting in a file, and give its incident's address."""
    recording = next(read_file(path, drone, pytest.fail)).recording
    sighting = Sighting(BOX, score, None, crop_picture(in_fog(), BOX))
    merge_all(store, [replace(unlocated(video_time_s, []), recording=recording, sightings=[sighting])])
    store.update_drone(drone, lambda record: setattr(record, "ended", True))
    return f"/api/v1/incidents/{max(each.id for each in store.incidents())}"


def send(settings, store, path, drone="alpha"):
    """Into the log and its index, as ingest would."""
    log = open_log(settings)
    with closing(log.writer()) as writer:
        for chunk in read_file(path, drone, pytest.fail):
            writer.append(drone, encode(chunk))
    with store.redis.pipeline() as pipe:
        for record in log.records(partition_of(drone), 0):
            if (chunk := decode(record.message)).starts_at_keyframe:
                queue_index_entry(pipe, log, record, chunk.recording.id, chunk.start_s)
        pipe.execute()


def image(answer):
    assert (answer.status_code, answer.headers["content-type"]) == (200, "image/jpeg"), answer.text
    return decode_picture(answer.content, "answer")


def is_marked(pixels):
    return bool((pixels[..., 2].astype(int) - pixels[..., 0] > 80).any())


def test_a_crop_is_raw_or_stretched_and_marked(client, store, tmp_path):
    incident = sight(store, write_counter_video(tmp_path / "a.mp4", 1), 0)
    (run,) = client.get(incident).json()["properties"]["runs"]
    raw, enhanced = image(client.get(f"{incident}/picture?view=raw")), image(client.get(run["picture"]))
    contrasts = [int(each[5, 5, 1]) - int(each[144, 144, 1]) for each in (raw, enhanced)]
    assert contrasts == [pytest.approx(8, abs=1), pytest.approx(48, abs=6)]
    assert is_marked(raw) and not is_marked(raw[96:192, 96:192])
    assert client.get(f"{incident}/picture?run=other").json() == {"detail": "incident 1 has no such run"}


def test_frame_and_clip_come_from_the_log(client, store, redis_settings, tmp_path):
    send(redis_settings, store, video := write_counter_video(tmp_path / "a.mp4", 8), "team/alpha")
    incident = sight(store, video, 3.4, "team/alpha")
    for frame in map(image, map(client.get, [f"{incident}/frame", "/api/v1/drones/team%2Falpha/frame"])):
        assert frame_number(frame) == 34
        assert is_marked(frame[20:70, 50:100]) and not is_marked(frame[30:60, 60:90])
    whole = client.get(f"{incident}/clip").content
    assert shown(whole)[0][20] == (2, 34)
    for wanted, part in ("0-1", whole[:2]), ("100-", whole[100:]), ("100-999999999", whole[100:]):
        answer = client.get(f"{incident}/clip", headers={"Range": f"bytes={wanted}"})
        assert (answer.status_code, answer.content) == (206, part)
    assert answer.headers["content-range"] == f"bytes 100-{len(whole) - 1}/{len(whole)}"
    assert client.get(f"{incident}/clip", headers={"Range": f"bytes={len(whole)}-"}).status_code == 416


def test_scanned_files_are_read_while_they_are_the_same(client, store, tmp_path):
    video, photo = write_counter_video(tmp_path / "a.mp4", 8), tmp_path / "b.jpg"
    photo.write_bytes(encode_jpeg(in_fog()))
    in_video, in_photo = sight(store, video, 5), sight(store, photo, 0, "bravo")
    remember_files(store, [video, photo], {"a.mp4", "b.jpg"})
    assert shown(client.get(f"{in_video}/clip").content)[0][0] == (0, 30)
    assert image(client.get(f"{in_photo}/frame")).shape == (96, 160, 3)
    assert "seen in a photo" in client.get(f"{in_photo}/clip").json()["detail"]
    write_counter_video(video, 7)
    assert client.get(f"{in_video}/frame").json() == {
        "detail": "the scanned file a.mp4 has been moved or changed"
    }


def test_what_has_no_picture_says_why(client, store, tmp_path):
    expired = sight(store, write_counter_video(tmp_path / "a.mp4", 1), 0)
    client.post("/api/v1/incidents", json={"latitude": 1, "longitude": 2})
    for address, cause in {
        f"{expired}/clip": "no longer in the packet log",
        "/api/v1/incidents/2/picture": "added by hand",
        "/api/v1/incidents/3/frame": "no incident 3",
        "/api/v1/drones/nobody/frame": "no frame from that drone",
    }.items():
        answer = client.get(address)
        assert (answer.status_code, cause in answer.json()["detail"]) == (404, True)


def test_kept_footage_outlives_the_log(client, store, redis_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "_PASS_S", 0.05)
    video = write_counter_video(tmp_path / "a.mp4", 8)
    for drone in "alpha", "bravo":
        send(redis_settings, store, video, drone)
    alert, weak = sight(store, video, 3), sight(store, video, 4, "bravo", score=0.15)
    with retaining_footage(redis_settings):
        wait_for(lambda: store.redis.hlen(keys.FOOTAGE) == 2, 30)
    purge_video(open_log(redis_settings), store)
    assert frame_number(image(client.get(f"{alert}/frame"))) == 30
    assert shown(client.get(f"{alert}/clip").content)[0][20] == (2, 30)
    assert client.get(f"{weak}/frame").status_code == 404


def test_a_confirmed_person_takes_the_room_of_an_alert(client, store, redis_settings, tmp_path):
    video = write_counter_video(tmp_path / "a.mp4", 8)
    remember_files(store, [video], {"a.mp4"})
    sight(store, video, 3)
    weak = sight(store, video, 4, "bravo", score=0.15)
    alert, person = (Moment.of(store.incident(number).best_run.best) for number in (1, 2))
    tight = redis_settings.model_copy(update={"handoff": HandoffSettings(kept_footage_mb=1e-4)})
    retain_footage(store, tight)
    assert store.redis.hkeys(keys.FOOTAGE) == [alert.field("frame").encode()]
    client.post(f"{weak}/edits", json={"action": "confirm", "edit": 0})
    retain_footage(store, tight)
    assert store.redis.hkeys(keys.FOOTAGE) == [person.field("frame").encode()]


def test_a_worker_works_once_for_all_and_refuses_a_long_queue():
    worker, go, made = ThrottledWorker(1, cache_mb=1), threading.Event(), []

    def make():
        made.append(go.wait(30))
        return b"jpeg"

    async def crowd():
        asking = [asyncio.create_task(worker.get(key % MAX_WAITING, make)) for key in range(100)]
        await asyncio.sleep(0)
        with pytest.raises(ServiceError, match="already waiting"):
            await worker.get("one more", make)
        asking.pop(5).cancel()
        go.set()
        return [*await asyncio.gather(*asking), await worker.get(0, make)]

    assert asyncio.run(crowd()) == [b"jpeg"] * 100
    assert len(made) == MAX_WAITING


PLAY = """async (mp4) => {
    const video = Object.assign(document.createElement("video"), {src: `data:video/mp4;base64,${mp4}`});
    const next = (name) => new Promise((done, fail) => {
        video.onerror = () => fail(video.error.message);
        video[name] = done;
    });
    await next("onloadeddata");
    video.currentTime = 2.05;
    await next("onseeked");
    const canvas = Object.assign(document.createElement("canvas"), {width: 160, height: 96});
    canvas.getContext("2d").drawImage(video, 0, 0);
    return [video.duration, canvas.toDataURL().split(",")[1]];
}"""


def test_chromium_plays_remuxed_and_converted_clips(client, store, tmp_path):
    videos = {
        "a.mp4": {"g": 40},
        "b.ts": {},
        "c.mp4": {"codec": "libx265", "x265-params": "log-level=none:pools=1"},
    }
    with chromium() as browser:
        page = browser.new_page()
        for name, options in videos.items():
            remember_files(store, [video := write_counter_video(tmp_path / name, 8, **options)], {name})
            mp4 = client.get(f"{sight(store, video, 3.4, name)}/clip").content
            duration_s, png = page.evaluate(PLAY, base64.b64encode(mp4).decode())
            assert 5 <= duration_s < 5.6
            assert frame_number(decode_picture(base64.b64decode(png), name)) == 34
