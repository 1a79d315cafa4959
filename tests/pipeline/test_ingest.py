import itertools
from contextlib import closing
from unittest.mock import patch

import pytest

from skysweep.errors import ServiceError
from skysweep.incidents.incident import feature_collection
from skysweep.loadtest.scoring import score
from skysweep.pipeline.analyser import FrameAnalyser
from skysweep.pipeline.backends import open_log
from skysweep.pipeline.ingest import Ingest
from skysweep.pipeline.publish import publish_file
from skysweep.pipeline.tools import Tools
from skysweep.telemetry.pose import PoseTrack
from skysweep.transport.chunking import read_file
from skysweep.transport.log import PARTITIONS
from skysweep.transport.messages import PoseReport, encode


@pytest.fixture(scope="module")
def tools(redis_settings):
    return Tools(redis_settings, threads=0)


def drain(store, tools):
    ingest = Ingest(open_log(tools.settings).reader(range(PARTITIONS)), store, tools)
    for _ in range(20):
        ingest.step(0.001)
    return feature_collection(store.incidents())


def counted(collection):
    return sorted(each["properties"]["sightings"] for each in collection["features"])


@pytest.mark.parametrize("fails_at", [0, 3, 6])
def test_a_failure_at_any_frame_loses_and_doubles_nothing(redis_settings, store, tools, search, fails_at):
    real, looks = FrameAnalyser.analyse, itertools.count()

    def failing(analyser, frame):
        if next(looks) == fails_at:
            raise ServiceError("Triton is down")
        return real(analyser, frame)

    publish_file(redis_settings, search.videos[0], "east", pytest.fail, speed=0)
    undisturbed = drain(store, tools)
    store.redis.flushall()
    publish_file(redis_settings, search.videos[0], "east", pytest.fail, speed=0)
    with pytest.raises(ServiceError), patch.object(FrameAnalyser, "analyse", failing):
        drain(store, tools)
    assert counted(resumed := drain(store, tools)) == counted(undisturbed)
    assert score(resumed, search.people)[:2] == (5, 0)
    assert (store.drone("east").frames_analysed, store.drone("east").gap_s) == (7, 0)
    assert open_log(redis_settings).reader(range(PARTITIONS)).read(0.001) == []


def test_bad_drones_are_reported_and_stop_nobody(redis_settings, store, tools, search):
    chunks = read_file(search.videos[0], "noise", pytest.fail)
    with closing(open_log(redis_settings).writer()) as writer:
        writer.append("garbage", b"\xc1 not a message")
        for chunk in chunks:
            packets = [packet._replace(data=b"\xff" * 99) for packet in chunk.packets]
            writer.append("noise", encode(chunk.model_copy(update={"packets": packets})))
    publish_file(redis_settings, search.videos[0], "east", pytest.fail, speed=0)
    assert score(drain(store, tools), search.people).found == 5
    assert "not MessagePack" in store.drone("garbage").last_error
    assert "cannot be decoded" in store.drone("noise").last_error
    assert store.drone("noise").gap_s > 4
    assert store.drone("east").errors == 0


def test_late_video_is_joined_to_poses_that_travel_apart(redis_settings, store, tools, search):
    chunks = list(read_file(search.videos[0], "east", pytest.fail))
    recording = chunks[0].recording.model_copy(update={"clock": "arrival"})
    poses = list(PoseTrack(pose for chunk in chunks for pose in chunk.poses))[::5]
    messages = [
        (
            c.packets[-1].video_time_s if c.packets else 9,
            c.model_copy(update={"recording": recording, "poses": []}),
        )
        for c in chunks
    ]
    for pose in poses:  # The video is two seconds behind them.
        at = pose.time_s - 2
        messages.append(
            (at, PoseReport(drone="east", poses=[pose._replace(time_s=recording.started_at + at)]))
        )
    with closing(open_log(redis_settings).writer()) as writer:
        for _, message in sorted(messages, key=lambda pair: pair[0]):
            writer.append("east", encode(message))
    merged = drain(store, tools)
    located = {"features": [each for each in merged["features"] if each["geometry"]]}
    result = score(located, search.people)
    assert (result.found, result.inside_radius) == (5, 1)
    assert "the video's delay is not yet known" in located["features"][0]["properties"]["caveats"]
