import numpy as np
import pytest

from skysweep.core.settings import Settings
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.video import decoder
from skysweep.footage.video.reader import VideoFile
from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, offset_to_position
from skysweep.geo.ground import FlatGround
from skysweep.geo.pose import Pose, PoseTrack
from skysweep.geo.view import Errors, View
from skysweep.pipeline.analysis.frames import FrameSource
from skysweep.pipeline.analysis.navigator import Navigator
from skysweep.pipeline.analysis.pace import Pace
from skysweep.pipeline.analysis.scaling import scale_for
from tests.support import frame_number, write_counter_video


def chunks_of(path):
    return list(read_file(path, "drone", pytest.fail))


def pick(chunks, on_problem=pytest.fail):
    frames = FrameSource(
        chunks[0],
        Navigator(chunks[0].recording, PoseTrack(), None, Settings()),
        Pace(Settings().search),
        on_problem,
    )
    return [frame for chunk in chunks for frame in frames.feed(chunk)] + list(frames.finish())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {"bf": 0}),
        ("b-frames.mp4", {"bf": 3}),
        ("all-keyframes.mp4", {"g": 1}),
        ("two-seconds.mkv", {"g": 20}),
        ("ten-seconds.mp4", {"g": 100}),
        ("transport.ts", {"g": 15}),
        ("h265.mp4", {"codec": "libx265", "g": 30, "x265-params": "log-level=none"}),
        ("old.avi", {"codec": "mpeg4", "qmax": 2}),
    ],
)
def test_looks_come_about_once_a_second_and_show_the_frame_of_their_time(tmp_path, name, options):
    frames = pick(chunks_of(write_counter_video(tmp_path / name, seconds=12, **options)))
    times = [frame.video_time_s for frame in frames]
    assert [frame_number(frame.image) for frame in frames] == [round(time * 10) for time in times]
    assert times[0] == 0
    assert times[-1] > 11.3
    assert max(np.diff(times)) < 1.7
    assert len(times) <= 19


def test_with_a_keyframe_a_second_only_keyframes_are_decoded(tmp_path, monkeypatch):
    chunks = chunks_of(write_counter_video(tmp_path / "a.mp4", seconds=5.1))
    monkeypatch.setattr(
        decoder.LazyDecoder, "newest", lambda *_, **__: pytest.fail("decoded between keyframes")
    )
    assert [frame.video_time_s for frame in pick(chunks)] == [0, 1, 2, 3, 4, 5]


def test_a_fast_low_drone_leaves_no_ground_between_looks(tmp_path):
    poses = [Pose(t, *offset_to_position(Position(43, 16), 0, 14 * t), 12, 0, -90, 0, 24) for t in range(7)]
    chunks = chunks_of(write_counter_video(tmp_path / "a.mp4", bf=0))
    frames = pick([chunk.model_copy(update={"poses": poses}) for chunk in chunks])
    footprint_m = frames[0].view.camera.metres_per_pixel([0, 0])[0] * 96
    assert 14 * max(np.diff([frame.video_time_s for frame in frames])) < footprint_m * 0.6


def test_duplicates_are_ignored_and_a_loss_is_reported(tmp_path):
    chunks = chunks_of(write_counter_video(tmp_path / "a.mp4", seconds=5.1))
    assert len(pick([*chunks[:4], *chunks])) == 6
    problems = []
    frames = pick([c for c in chunks if not any(p.video_time_s == 2 for p in c.packets)], problems.append)
    assert [frame_number(frame.image) for frame in frames] == [0, 10, 30, 40, 50]
    assert problems == ["1 of the video's messages went missing after 1.9 s"]


@pytest.mark.parametrize(
    ("height_m", "pitch_deg", "scale"), [(30, -90, 0.6), (90, -90, 1.8), (500, -90, 2), (30, -10, None)]
)
def test_frames_are_scaled_to_the_detectors_resolution(height_m, pitch_deg, scale):
    camera = Camera(Position(0, 0), height_m, 0, pitch_deg, 0, 1000, 1920, 1080)
    assert scale_for(View(camera, FlatGround(height_m, 1), Errors(2, 2, 1, 0, 0)), 0.05) == pytest.approx(
        scale
    )


def test_rotation_metadata_stands_the_frame_upright(tmp_path):
    path = write_counter_video(tmp_path / "turned.mp4", seconds=2, rotation_deg=90)
    with VideoFile(path) as video:
        shown = dict(video.frames())[1.0]
    picked = pick(chunks_of(path))[1].image
    assert (picked == shown).all()
    assert (picked.shape, frame_number(np.rot90(picked, -1))) == ((160, 96, 3), 10)


def test_the_resolution_may_change_in_mid_stream(tmp_path):
    small = chunks_of(write_counter_video(tmp_path / "a.ts", seconds=2))[:-1]
    large = chunks_of(write_counter_video(tmp_path / "b.ts", seconds=4, size=(320, 192)))
    later = [chunk for chunk in large if chunk.packets and chunk.packets[0].video_time_s >= 2]
    joined = [
        small[0].model_copy(update={"packets": c.packets, "sequence": n}) for n, c in enumerate(small + later)
    ]
    assert [frame.image.shape[1] for frame in pick(joined)][:4] == [160, 160, 320, 320]


def test_a_variable_frame_rate_keeps_true_times(tmp_path):
    times = [0.1 * index + (1.5 if index >= 25 else 0) + 0.03 * (index % 2) for index in range(50)]
    frames = pick(chunks_of(write_counter_video(tmp_path / "a.mp4", times_s=times, g=17)))
    assert len(frames) >= 5
    assert [times[frame_number(frame.image)] for frame in frames] == pytest.approx(
        [f.video_time_s for f in frames]
    )
