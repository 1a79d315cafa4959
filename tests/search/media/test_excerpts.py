import io

import av
import cv2
import numpy as np
import pytest

from skysweep.core.errors import MissingError
from skysweep.footage.video.reader import VideoFile
from skysweep.search.media import excerpts
from skysweep.search.media.excerpts import Excerpt, Span
from tests.support import frame_number, write_counter_video

VIDEOS = {
    "b-frames.mp4": {},
    "one-keyframe.mp4": {"g": 999},
    "open-gop.mp4": {"x264-params": "open-gop=1:b-adapt=0", "g": 7},
    "annex-b.ts": {},
    "turned.mp4": {"rotation_deg": 180},
    "h265.mp4": {"codec": "libx265", "x265-params": "log-level=none:pools=1"},
    "mpeg4.mkv": {"codec": "mpeg4"},
}
CONVERTED = {"h265.mp4", "mpeg4.mkv"}


def read(path):
    with VideoFile(path) as video:
        codec = video.codec
        return [(codec, packet) for packet in video.packets()]


def shown(mp4):
    """Each frame's time and number, and the rotation."""
    with av.open(io.BytesIO(mp4)) as file:
        frames = list(file.decode(video=0))
        assert (file.streams.video[0].codec_context.name, frames[0].format.name) == ("h264", "yuv420p")
    numbered = [(round(each.time, 2), frame_number(each.to_ndarray(format="bgr24"))) for each in frames]
    return numbered, abs(frames[0].rotation)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return {name: read(write_counter_video(folder / name, 8, **options)) for name, options in VIDEOS.items()}


@pytest.mark.parametrize("name", VIDEOS)
def test_a_clip_shows_its_span_and_is_converted_only_if_it_must_be(videos, name):
    excerpt = Excerpt.cut(videos[name], Span(1.5, 3.5, 6.5))
    playable = Excerpt.unpack(excerpt.playable(1.5).pack())
    frames, rotation_deg = shown(playable.to_mp4(1.5))
    assert frames[:51] == [(index / 10, 15 + index) for index in range(51)]
    assert len(frames) < 56
    assert (playable != excerpt, rotation_deg) == (name in CONVERTED, VIDEOS[name].get("rotation_deg", 0))


@pytest.mark.parametrize("name", VIDEOS)
def test_every_frame_can_be_found(videos, name):
    for number in range(0, 80, 3):
        image = Excerpt.cut(videos[name], Span(*[number / 10] * 3)).image_at(number / 10)
        assert frame_number(cv2.flip(image, 1) if name == "turned.mp4" else image) == number


def test_a_clip_stops_at_the_ends_of_the_video_and_at_a_change_of_mode(videos, tmp_path):
    video = videos["b-frames.mp4"]
    assert shown(Excerpt.cut(video, Span(-2, 0, 3)).to_mp4(-2))[0][0] == (0, 0)
    assert shown(Excerpt.cut(video, Span(5.9, 7.9, 10.9)).to_mp4(5.9))[0][-1] == (2, 79)
    changed = video[:40] + read(write_counter_video(tmp_path / "wide.mp4", 8, size=(320, 96)))[40:]
    for moment_s, width_px, numbers in (3.5, 160, (15, 39)), (4.5, 320, (40, 75)):
        excerpt = Excerpt.cut(changed, Span(moment_s - 2, moment_s, moment_s + 3))
        frames, _ = shown(excerpt.to_mp4(moment_s - 2))
        assert (excerpt.codec.width_px, frames[0][1]) == (width_px, numbers[0])
        assert 0 <= frames[-1][1] - numbers[1] < 4


def test_video_that_misses_the_moment_is_not_passed_off_for_it(videos):
    for video in videos["b-frames.mp4"][:30], videos["b-frames.mp4"][50:], []:
        with pytest.raises(MissingError):
            Excerpt.cut(video, Span(2, 4, 7))


def test_heavy_video_is_converted_and_damage_is_passed_over(videos, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_CLIP_BYTES", 100)
    excerpt = Excerpt.cut(videos["b-frames.mp4"], Span(1, 3, 6))
    excerpt.packets[4] = excerpt.packets[4]._replace(data=np.random.default_rng(0).bytes(50))
    assert (2, 30) in shown(excerpt.playable(1).to_mp4(1))[0]
