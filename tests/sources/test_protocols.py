"""Every protocol with both codecs, all at once: joined mid-GOP, with B-frames and a change of size."""

import statistics
import time
from contextlib import ExitStack
from itertools import product

import pytest

from skysweep.core.redis_client import connect
from skysweep.core.settings.search import SearchSettings
from skysweep.core.settings.sources import SourceSettings
from skysweep.geo.pose import Pose
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.picker import FramePicker
from skysweep.search.store.store import Store
from skysweep.sources.registry import Registry, Source
from tests.sources.aircraft import Camera, Sender, udp_port, udp_url
from tests.sources.logs import Tap, free_ports, supervised
from tests.support import frame_number, wait_for

CASES = list(product(["rtsp", "rtmp", "srt", "udp", "push"], ["h264", "hevc"]))


def turning(time_s):
    """The heading tells the time within the clip: 10° a frame."""
    return Pose(time_s, 47.0, 8.0, 50.0, 10.0 + round(time_s * 10) % 10 * 10, -90.0, 0.0, 24.0)


@pytest.fixture(scope="module")
def received(redis_settings, camera, clips, tmp_path_factory):
    """For each case, the chunks of the recording that saw the change, and its sender."""
    folder = tmp_path_factory.mktemp("protocols")
    settings = redis_settings.model_copy(
        update={"data_dir": folder, "sources": SourceSettings(**free_ports())}
    )
    redis = connect(settings)
    redis.flushall()
    registry, tap, senders = Registry(Store(redis)), Tap(settings), {}
    with supervised(settings), ExitStack() as sending:
        for scheme, codec in CASES:
            if scheme == "push":
                source = Source(id=f"{scheme} {codec}")
                url = source.access_addresses(settings.sources)["rtmp"]
            elif scheme == "udp":
                source = Source(id=f"{scheme} {codec}", video=f"udp://:{(port := udp_port())}")
                url = udp_url(port)
            else:
                source = Source(id=f"{scheme} {codec}", video=camera.read_url(scheme, codec))
                url = camera.feed_url(scheme, codec)
            senders[source.id] = Sender(url, clips[codec][0], turning if url.startswith("udp") else None)
            if scheme != "push":  # Already under way, so that they are joined mid-GOP.
                sending.enter_context(senders[source.id])
            registry.add(source)
        wait_for(lambda: sum(each.started for each in registry.statuses().values()) == len(CASES))
        for codec in clips:
            sending.enter_context(senders[f"push {codec}"])

        def has_frames(drone, count):
            return sum(len(each.packets) for each in tap.chunks(drone)) >= count

        for drone, sender in senders.items():
            wait_for(lambda drone=drone: has_frames(drone, 15), 60)
            sender.clip = clips[drone.split()[1]][1]
        counts = {drone: sum(len(each.packets) for each in tap.chunks(drone)) for drone in senders}
        wait_for(lambda: all(has_frames(drone, count + 50) for drone, count in counts.items()), 60)
    logs = "".join(log.read_text() for log in (folder / "logs").iterdir())
    assert not any(
        secret in logs for secret in [Camera.PASSWORD, *(s.key for s in registry.sources().values())]
    )
    return {drone: (tap.chunks(drone), sender) for drone, sender in senders.items()}


def recordings(chunks):
    ids = dict.fromkeys(chunk.recording.id for chunk in chunks)
    return [[chunk for chunk in chunks if chunk.recording.id == each] for each in ids]


def pick(chunks, problems):
    picker = FramePicker(
        chunks[0], lambda *_: None, Pace(SearchSettings(look_interval_s=0.2)), problems.append
    )
    return [frame for chunk in chunks for frame in picker.feed(chunk)] + list(picker.finish())


@pytest.mark.parametrize(("scheme", "codec"), CASES)
def test_the_right_frames_come_through_the_picker(received, scheme, codec):
    problems, frames = [], []
    for chunks in recordings(received[f"{scheme} {codec}"][0]):
        assert [chunk.sequence for chunk in chunks] == list(range(len(chunks)))
        assert chunks[0].starts_at_keyframe and chunks[-1].last
        assert chunks[0].codec.name == codec
        frames += pick(chunks, problems)
    assert problems == []
    assert {frame.image.shape[:2] for frame in frames} == {(96, 160), (192, 320)}
    numbers = [frame_number(frame.image) for frame in frames]
    slips = [(number - round(f.video_time_s * 10)) % 10 for number, f in zip(numbers, frames, strict=True)]
    # With KLV beside it, RTSP from MediaMTX shifts the video's clock once, at its first sender report.
    assert slips[0] == 0 and len(set(slips)) <= (2 if scheme == "srt" else 1)
    assert len(set(numbers)) > 1, "frames between keyframes are decoded too"


@pytest.mark.parametrize(("scheme", "codec"), CASES)
def test_a_recording_is_timed_by_arrival_and_names_no_secret(received, scheme, codec):
    chunks, sender = received[f"{scheme} {codec}"]
    recording = chunks[0].recording
    assert recording.clock == "arrival"
    assert sender.started_at - 0.5 < recording.started_at < time.time()  # B-frames are sent early.
    assert recording.source == "push" or recording.source.rpartition(":")[2].isdecimal()
    assert "@" not in recording.source


@pytest.mark.parametrize(("scheme", "codec"), list(product(["udp", "srt"], ["h264", "hevc"])))
def test_klv_is_timed_as_the_frames_are(received, scheme, codec):
    poses = [pose for chunk in received[f"{scheme} {codec}"][0] for pose in chunk.poses]
    assert len(poses) > 40
    for pose in poses:
        assert (pose.latitude, pose.longitude) == pytest.approx((47, 8))
    frames_off = [round((pose.yaw_deg - turning(pose.time_s).yaw_deg) / 10 + 5) % 10 - 5 for pose in poses]
    # After MediaMTX, a pose has only its place among the frames.
    assert statistics.median(map(abs, frames_off)) <= 4 if scheme == "srt" else not any(frames_off)
