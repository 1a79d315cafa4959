from contextlib import closing

import pytest

from benchmarks.scoring import score
from skysweep.errors import ServiceError
from skysweep.incidents.incident import feature_collection
from skysweep.pipeline.backends import analyser_factory, open_log
from skysweep.pipeline.ingest import Ingest
from skysweep.pipeline.publish import publish_file
from skysweep.transport.chunking import read_chunks
from skysweep.transport.log import PARTITIONS
from skysweep.transport.messages import encode
from skysweep.video.reader import VideoFile


@pytest.fixture(scope="module")
def new_analyser(redis_settings):
    return analyser_factory(redis_settings, threads=0)


def drain(settings, store, new_analyser):
    ingest = Ingest(open_log(settings).reader(range(PARTITIONS)), store, new_analyser, settings.search)
    for _ in range(12):
        ingest.step(0.001)
    return feature_collection(store.incidents())


@pytest.mark.parametrize("fails_at", [0, 3, 6])
def test_a_failure_at_any_frame_loses_and_doubles_nothing(
    redis_settings, store, new_analyser, search, fails_at
):
    def failing():
        analyser, looks = new_analyser(), iter(range(99))
        real = analyser.analyse

        def analyse(frame):
            if next(looks) == fails_at:
                raise ServiceError("Triton is down")
            return real(frame)

        analyser.analyse = analyse
        return analyser

    publish_file(redis_settings, search.videos[0], "east", pytest.fail, speed=0)
    undisturbed = drain(redis_settings, store, new_analyser)
    store.redis.flushall()
    publish_file(redis_settings, search.videos[0], "east", pytest.fail, speed=0)
    with pytest.raises(ServiceError):
        drain(redis_settings, store, failing)
    assert drain(redis_settings, store, new_analyser) == undisturbed
    assert (store.drone("east").frames_analysed, store.drone("east").gap_s) == (7, 0)
    assert open_log(redis_settings).reader(range(PARTITIONS)).read(0.001) == []


def test_bad_drones_are_reported_and_stop_nobody(redis_settings, store, new_analyser, search):
    with VideoFile(search.videos[0]) as video:
        chunks = list(read_chunks(video, "noise", pytest.fail))
    with closing(open_log(redis_settings).writer()) as writer:
        writer.append("garbage", b"\xc1 not a message")
        for chunk in chunks:
            packets = [packet._replace(data=b"\xff" * 99) for packet in chunk.packets]
            writer.append("noise", encode(chunk.model_copy(update={"packets": packets})))
    publish_file(redis_settings, search.videos[0], "east", pytest.fail, speed=0)
    assert score(drain(redis_settings, store, new_analyser), search.people).found == 5
    assert "not MessagePack" in store.drone("garbage").last_error
    assert "cannot be decoded" in store.drone("noise").last_error
    assert store.drone("noise").gap_s > 4
    assert store.drone("east").errors == 0
