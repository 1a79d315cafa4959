import itertools
from contextlib import closing
from unittest.mock import patch

import pytest

from skysweep.core.errors import MissingError, ServiceError
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.messages import PoseReport, encode
from skysweep.geo.pose import PoseTrack
from skysweep.lab.loadtest.scoring import score
from skysweep.pipeline.analysis.frame_analyser import FrameAnalyser
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.backlog import BacklogWorker
from skysweep.search.media.replay import chunks_between, purge_video
from tests.pipeline.rig import drain, ingesting, send, work_off


@pytest.fixture(scope="module")
def models(redis_settings):
    return Models(redis_settings, threads=1)


@pytest.fixture(scope="module")
def chunks(search):
    return list(read_file(search.videos[0], "east", pytest.fail))


@pytest.fixture(autouse=True)
def empty_log(store, redis_settings):
    open_log(redis_settings).purge()


def between(start_s, end_s):
    return lambda chunk: bool(chunk.packets) and start_s <= chunk.start_s < end_s


def looks(store):
    return sorted(
        int(each) for key in store.redis.keys("skysweep:looks:*") for each in store.redis.smembers(key)
    )


@pytest.mark.parametrize(("fails_at", "deferred"), [(0, (0, 0)), (3, (0, 0)), (3, (0, 9)), (4, (2, 4))])
def test_a_failure_at_any_frame_loses_and_doubles_nothing(store, models, search, chunks, fails_at, deferred):
    real, count = FrameAnalyser.analyse, itertools.count()

    def failing(analyser, frame):
        if next(count) == fails_at:
            raise ServiceError("Triton is down")
        return real(analyser, frame)

    send(models.settings, chunks)
    with pytest.raises(ServiceError), patch.object(FrameAnalyser, "analyse", failing):
        drain(store, models, deferred=between(*deferred))
    assert score(drain(store, models), search.people)[:2] == (5, 0)
    drone, taken = store.drone("east"), looks(store)
    assert (drone.frames_analysed, drone.gap_s, drone.deferred_s, drone.ended) == (len(taken), 0, 0, True)
    assert taken[0] == 0 and taken[-1] >= 4000
    assert all(200 <= later - earlier <= 2500 for earlier, later in itertools.pairwise(taken))


@pytest.mark.parametrize("deferred", [(2, 4), (1.2, 2), (3, 9)])
def test_deferred_video_is_shown_and_later_analysed_by_another_actor(store, models, search, chunks, deferred):
    send(models.settings, chunks)
    with ingesting(store, models, between(*deferred)) as consumer, patch.object(BacklogWorker, "step"):
        while not (store.drone("east").ended):
            consumer.step(0.001)
    (stretch,) = store.backlog.waiting(10)
    assert (stretch.start_s, stretch.end_s) == pytest.approx((int(deferred[0]), min(deferred[1], 6)), abs=0.2)
    assert len(stretch.track) >= 2
    assert store.drone("east").deferred_s == store.backlog.waiting_s()["east"] > 0.5
    before = store.drone("east")
    assert score(drain(store, models), search.people)[:2] == (5, 0)
    after = store.drone("east")
    assert (
        after.frames_analysed - before.frames_analysed
        == store.stats.drone_totals()["east"]["frames_deferred"]
    )
    assert (after.deferred_s, after.gap_s, after.errors, after.ended) == (0, 0, 0, True)
    assert after.position == before.position or deferred[1] > 6


def test_video_that_expires_before_its_turn_is_shown_as_lost(store, models, chunks):
    send(models.settings, chunks)
    with ingesting(store, models, between(0, 9)) as consumer, patch.object(BacklogWorker, "step"):
        while not store.backlog.waiting_s():
            consumer.step(0.001)
    open_log(models.settings).purge()
    assert drain(store, models)["features"] == []
    assert [each.drone for each in store.backlog.lost()] == ["east"]
    assert store.drone("east").gap_s == pytest.approx(6, abs=0.2)
    assert "left the log" in store.drone("east").last_error


def test_duplicates_and_overtaking_change_nothing_and_a_late_keyframe_is_analysed(
    store, models, search, chunks
):
    late = next(each for each in chunks if each.starts_at_keyframe and each.start_s > 2.5)
    others = [each for each in chunks if each is not late]
    others[1:5] = reversed(others[1:5])
    send(models.settings, [each for chunk in others for each in (chunk, chunk)])
    with ingesting(store, models) as consumer:
        work_off(consumer, store)
        assert 3000 not in looks(store)
        assert (store.drone("east").errors, store.drone("east").ended) == (1, True)
        send(models.settings, [late, *chunks])
        assert score(work_off(consumer, store), search.people)[:2] == (5, 0)
    assert 3000 in looks(store)
    assert store.stats.drone_totals()["east"]["frames_deferred"] == 1


def test_bad_drones_are_reported_and_stop_nobody(store, models, search, chunks):
    noise = [
        chunk.model_copy(update={"packets": [each._replace(data=b"\xff" * 99) for each in chunk.packets]})
        for chunk in read_file(search.videos[0], "noise", pytest.fail)
    ]
    with closing(open_log(models.settings).writer()) as writer:
        writer.append("garbage", b"\xc1 not a message")
        writer.append("cut", encode(chunks[0])[:-50])
        writer.append("forger", encode(chunks[0]))
    send(models.settings, noise + chunks)
    assert score(drain(store, models), search.people).found == 5
    assert "not MessagePack" in store.drone("garbage").last_error
    assert "cut off" in store.drone("cut").last_error
    assert "another drone's key" in store.drone("forger").last_error
    assert "cannot be decoded" in store.drone("noise").last_error
    assert store.drone("noise").gap_s > 3
    assert store.drone("east").errors == 0


@pytest.mark.parametrize("deferred", [(0, 0), (2, 9)])
def test_late_video_is_joined_to_poses_that_travel_apart(store, models, search, chunks, deferred):
    recording = chunks[0].recording.model_copy(update={"clock": "arrival"})
    messages = [
        (
            c.packets[-1].video_time_s if c.packets else 9,
            c.model_copy(update={"recording": recording, "poses": []}),
        )
        for c in chunks
    ]
    for pose in list(PoseTrack(pose for chunk in chunks for pose in chunk.poses))[::5]:
        at = pose.time_s - 2  # The video is two seconds behind them.
        messages.append(
            (at, PoseReport(drone="east", poses=[pose._replace(time_s=recording.started_at + at)]))
        )
    send(models.settings, [message for _, message in sorted(messages, key=lambda pair: pair[0])])
    merged = drain(store, models, deferred=between(*deferred))
    located = {"features": [each for each in merged["features"] if each["geometry"]]}
    result = score(located, search.people, within_m=25)
    assert (result.found, result.false_alerts, result.inside_radius) == (5, 0, 1)
    assert "the video's delay is not yet known" in located["features"][0]["properties"]["caveats"]


def test_footage_is_found_again_from_the_keyframe_before_it(store, models, chunks):
    log, name = open_log(models.settings), chunks[0].recording.id
    send(models.settings, chunks)
    with ingesting(store, models, between(0, 9)) as consumer, patch.object(BacklogWorker, "step"):
        while not store.backlog.waiting_s():
            consumer.step(0.001)
    found = list(chunks_between(log, store, "east", name, 3.4, 5.2))
    assert found == [each for each in chunks if each.packets and 3 <= each.start_s <= 5.2]
    purge_video(log, store)
    with pytest.raises(MissingError, match="no longer in the packet log"):
        chunks_between(log, store, "east", name, 3.4, 5.2)


def test_a_recording_that_falls_silent_between_keyframes_can_go_on(store, models, search, chunks):
    cut = next(at for at, each in enumerate(chunks) if each.start_s > 2 and not each.starts_at_keyframe)
    send(models.settings, chunks[:cut])
    with ingesting(store, models) as consumer, patch("skysweep.pipeline.live.drone_state.IDLE_S", 0):
        work_off(consumer, store)
        assert not consumer._drones["east"].recordings
    assert not store.drone("east").ended
    send(models.settings, chunks[cut:])
    assert score(drain(store, models), search.people)[:2] == (5, 0)
    assert (store.drone("east").errors, store.drone("east").gap_s, store.drone("east").ended) == (0, 0, True)
