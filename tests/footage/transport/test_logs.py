"""One contract for both packet logs, each on its real server."""

import os
import time
from contextlib import closing

import pytest

from skysweep.core.errors import MissingError, ServiceError
from skysweep.core.process import claim_port
from skysweep.core.settings import load_settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.log import LogPosition, partition_of
from skysweep.footage.transport.messages import MAX_MESSAGE_BYTES, Chunk, PoseReport, Recording, encode
from skysweep.footage.transport.redis_log import RedisLog
from skysweep.footage.video.reader import Codec, Packet
from skysweep.geo.pose import Pose
from skysweep.search.media.replay import chunks_between, poses_between
from skysweep.search.store.progress import queue_index_entry
from skysweep.server.startup.stack import local_servers
from tests.support import following, wait_for


@pytest.fixture(scope="module", params=["redis", "kafka"])
def log(request, tmp_path_factory):
    settings = load_settings(data_dir=tmp_path_factory.mktemp("log"), log={"backend": request.param})
    with local_servers(settings) as stack:
        stack.wait_until_ready()
        yield open_log(stack.settings)


def read(reader, count):
    records = []
    wait_for(lambda: records.extend(reader.read(0.1)) or len(records) >= count)
    return records


def test_a_reader_gets_its_drones_in_order_and_resumes_after_a_place(log):
    with closing(log.writer()) as writer:
        for number in range(20):
            writer.append("alpha", b"a%d" % number)
            writer.append("bravo", b"b%d" % number)
    partitions = [partition_of("alpha")]
    with closing(following(log, partitions)) as reader:
        records = read(reader, 20)
        assert [(each.drone, each.message) for each in records] == [("alpha", b"a%d" % n) for n in range(20)]
    assert all(abs(each.place.arrived_at - time.time()) < 300 for each in records)
    with closing(log.reader()) as reader:
        reader.follow({partitions[0]: records[11].place})
        assert read(reader, 8)[-8:] == records[12:]
    assert list(log.records(partitions[0], records[5].place.offset)) == records[5:]


def test_an_offset_beyond_what_the_log_kept_skips_nothing(log):
    with closing(log.writer()) as writer, closing(log.reader()) as reader:
        for message in b"one", b"two", b"three":
            writer.append("delta", message)
        first = next(log.records(partition_of("delta"), 0)).place
        # As after a broker has lost its last records. Redis's ids are times, and are never given again.
        lost = LogPosition(first.offset + (-1 if log.name == "redis" else 1), first.arrived_at - 1)
        reader.follow({partition_of("delta"): lost})
        assert [each.message for each in read(reader, 1)][:1] == [b"one"]


def test_a_purge_leaves_nothing_and_writers_and_readers_go_on(log):
    partition = partition_of("echo")
    with closing(log.writer()) as writer, closing(following(log, [partition])) as reader:
        writer.append("echo", b"before")
        read(reader, 1)
        log.purge()
        assert list(log.records(partition, 0)) == []
        writer.append("echo", b"after")
        assert [each.message for each in read(reader, 1)] == [b"after"]


def test_the_largest_message_arrives_whole(log):
    message = os.urandom(MAX_MESSAGE_BYTES)
    with closing(log.writer()) as writer, closing(following(log, [partition_of("charlie")])) as reader:
        writer.append("charlie", message)
        assert read(reader, 1)[0].message == message


def test_video_and_poses_are_found_again_by_their_times(log, store):
    recording, codec = Recording(drone="golf", id="one", source="", started_at=1000), Codec("h264", b"", 8, 8)
    chunks = [
        Chunk(recording=recording, sequence=n, codec=codec, packets=[Packet(n, n % 4 == 0, b"x")], poses=[])
        for n in range(24)
    ]
    other = chunks[9].model_copy(update={"recording": recording.model_copy(update={"id": "two"})})
    reports = [PoseReport(drone="golf", poses=[Pose(1000 + n)]) for n in range(24)]
    sent = [each for pair in zip(chunks, reports, strict=True) for each in pair]
    sent[18:21] = sent[20], other, sent[19], sent[18]
    with closing(log.writer()) as writer:
        for message in sent:
            writer.append("golf", encode(message))
    with store.redis.pipeline() as pipe:
        for record, message in zip(log.records(partition_of("golf"), 0), sent, strict=True):
            if message in chunks[::8]:
                queue_index_entry(pipe, log, record, "one", message.start_s)
            elif message in reports[::5]:
                queue_index_entry(pipe, log, record, "", message.poses[0].time_s)
        pipe.execute()
    assert list(chunks_between(log, store, "golf", "one", 7.5, 17)) == chunks[4:18]
    assert [each.time_s for each in poses_between(log, store, "golf", 1012, 1016)] == [*range(1010, 1018)]
    with pytest.raises(MissingError):
        chunks_between(log, store, "golf", "three", 7.5, 17)


@pytest.mark.parametrize("backend", ["redis", "kafka"])
def test_an_unreachable_log_is_named_without_its_password(backend):
    address = f"127.0.0.1:{claim_port()}"
    settings = load_settings(
        redis_url=f"redis://:hush@{address}", log={"backend": backend, "kafka_address": address}
    )
    with pytest.raises(ServiceError, match=address) as caught:
        open_log(settings).writer()
    assert "hush" not in str(caught.value)


def test_old_video_is_deleted_only_once_it_is_neither_unread_nor_deferred(store, tmp_path):
    log, partition = RedisLog(store.redis, tmp_path, retention_hours=1), partition_of("alpha")
    with closing(log.writer()) as writer:
        writer.append("alpha", b"video")
    (file,) = tmp_path.rglob("*.log")
    long_ago = time.time() - 7200
    os.utime(file, (long_ago, long_ago))
    ((_, pointer),) = store.redis.xrange(stream := f"skysweep:log:{partition}")
    store.redis.delete(stream)
    store.redis.xadd(stream, pointer, id=f"{int(long_ago * 1000)}-0")
    (record,) = following(log, [partition]).read(0.01)
    log.tidy(partition, LogPosition(0, 0), needed_from=time.time())
    log.tidy(partition, record.place, needed_from=long_ago)
    assert store.redis.xlen(stream) == 0
    assert list(log.records(partition, 0)) == [record]
    log.tidy(partition, record.place, needed_from=time.time())
    assert not file.exists()
    assert list(log.records(partition, 0)) == []
