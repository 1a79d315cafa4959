import re

import av
import pytest

from skysweep.core.settings.search import SearchSettings
from skysweep.footage.video.reader import Codec
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose, PoseTrack
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.picker import FramePicker
from skysweep.sources.connection import Arrival
from skysweep.sources.parameter_sets import ParameterSets
from skysweep.sources.recorder import record
from tests.support import write_counter_video

CODEC = Codec("h264", b"sets", 160, 96)
NOW = 1_800_000_000.0


def frames(count, stream_s=100.0, at=NOW, first=0, wall_rate=10):
    return [
        Arrival(stream_s + index / 10, at + index / wall_rate, b"x", None if index % 10 else CODEC)
        for index in range(first, count)
    ]


def recordings(events):
    """Each recording, with the times of its frames."""
    found = {}
    for chunk in record(events, "a", "test", Optics()):
        found.setdefault(chunk.recording, []).extend(packet.video_time_s for packet in chunk.packets)
    return list(found.items())


def test_the_clock_is_set_by_frames_that_were_not_held_up():
    rushed = [frame._replace(arrived_at=max(frame.arrived_at, NOW + 2.2)) for frame in frames(60, first=4)]
    ((recording, times),) = recordings(rushed)
    assert recording.started_at == pytest.approx(NOW + 1, abs=0.001)
    assert times == pytest.approx([index / 10 for index in range(50)])


@pytest.mark.parametrize("stream_s", [0.0, 5000.0])
def test_timestamps_that_restart_or_leap_start_a_new_recording(stream_s):
    (first, before), (second, after) = recordings(frames(30) + frames(30, stream_s, NOW + 3))
    assert first.id != second.id
    assert second.started_at == pytest.approx(NOW + 3, abs=0.001)
    assert before == pytest.approx(after)


def test_a_dropout_or_a_stall_keeps_the_recording():
    dropout = frames(30) + frames(200, first=60)
    stall = [f._replace(arrived_at=NOW + 6) if 2 < f.arrived_at - NOW < 6 else f for f in frames(200)]
    assert len(recordings(dropout)) == len(recordings(stall)) == 1


@pytest.mark.parametrize("wall_rate", [9.5, 10.5])
def test_a_clock_that_drifts_is_set_again_and_no_frame_is_lost(wall_rate):
    sent = frames(3000, wall_rate=wall_rate)
    timed = [recording.started_at + time_s for recording, times in recordings(sent) for time_s in times]
    assert timed == pytest.approx([frame.arrived_at for frame in sent], abs=2.2)


def test_frames_wait_for_the_klv_that_follows_them():
    events = []
    for index, frame in enumerate(frames(55)):
        events.append(frame)
        if index % 10 == 3:
            events.append(Pose(frame.stream_time_s - 0.25, latitude=frame.stream_time_s - 100.25))
    for chunk in record(events, "a", "test", Optics()):
        for time_s in [packet.video_time_s for packet in chunk.packets if 0.1 < packet.video_time_s < 5]:
            assert PoseTrack(chunk.poses).at(time_s).latitude == pytest.approx(time_s)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_parameter_sets_sent_once_reach_every_later_keyframe(clips, codec):
    sets = ParameterSets(codec, b"")
    for clip, size in zip(clips[codec], [(160, 96), (320, 192)], strict=True):
        keyframe = clip.packets[0][3]
        first_slice = re.search(rb"\0\0\x01\x65" if codec == "h264" else rb"\0\0\x01[\x26\x28]", keyframe)
        bare = keyframe[first_slice.start() :]
        assert size != (160, 96) or sets.codec_at(bare) is None
        sets.codec_at(keyframe)
        described = sets.codec_at(bare)
        assert (described.width_px, described.height_px) == size
        chunk, _ = record([Arrival(0, NOW, bare, described)], "a", "test", Optics())
        (picked,) = FramePicker(chunk, lambda *_: None, Pace(SearchSettings()), pytest.fail).feed(chunk)
        assert picked.image.shape[1::-1] == size


def test_an_rtmp_sequence_header_replaces_the_parameter_sets(tmp_path):
    sets = ParameterSets("h264", b"")
    for size in [(160, 96), (320, 192)]:
        with av.open(write_counter_video(tmp_path / "clip.flv", 1, size=size)) as container:
            sets.replace(container.streams.video[0].codec_context.extradata)
            assert sets.codec_at(bytes(next(container.demux(video=0))))[2:4] == size
