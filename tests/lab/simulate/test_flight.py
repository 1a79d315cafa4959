import math
from dataclasses import replace
from datetime import UTC, datetime

import av
import cv2
import numpy as np
import pytest

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.formats.srt import read_srt
from skysweep.footage.video.reader import VideoFile
from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, distance_m, offset_to_position, position_to_offset
from skysweep.lab.simulate import fleet
from skysweep.lab.simulate.flight import Flight, film, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, Scene, draw_scene, scatter_people

SHORT = Flight(duration_s=2, size_px=(320, 180))


def photo_with_marker(metres_per_pixel):
    """Black, but for a white square 4 m east and 3 m north of the middle."""
    per_m = round(1 / metres_per_pixel)
    photo = np.zeros((20 * per_m, 20 * per_m, 3), np.uint8)
    photo[6 * per_m : 8 * per_m, 13 * per_m : 15 * per_m] = 255
    return photo


@pytest.mark.parametrize(
    ("centre", "heading_deg", "pitch_deg", "metres_per_pixel"),
    [
        (Position(46.5, 8.5), 0, -90, 0.1),
        (Position(-16.8, 179.99999), 100, -60, 0.02),
        (Position(64, -21), 230, -70, 0.05),
    ],
)
def test_the_srt_places_what_the_video_shows(tmp_path, centre, heading_deg, pitch_deg, metres_per_pixel):
    scene = Scene(photo_with_marker(metres_per_pixel), metres_per_pixel, centre=centre)
    path = write_flight(
        scene, replace(SHORT, heading_deg=heading_deg, pitch_deg=pitch_deg), tmp_path / "a.mp4"
    )
    track = read_srt(tmp_path / "a.SRT").poses
    errors_m = []
    with VideoFile(path) as video:
        for time_s, image in video.frames():
            camera = Camera.from_pose(track.at(time_s), 320, 180)
            rows, columns = np.nonzero(image[..., 1] > 128)
            (ground_m,) = camera.pixel_to_ground((columns.mean() + 0.5, rows.mean() + 0.5))
            errors_m.append(
                distance_m(offset_to_position(camera.position, *ground_m), offset_to_position(centre, 4, 3))
            )
    assert len(errors_m) == 10
    assert max(errors_m) < 0.2


def test_biases_and_the_start_time_reach_only_the_srt(tmp_path):
    scene = Scene(photo_with_marker(0.1), 0.1)
    start = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)
    biased = replace(SHORT, gps_bias_m=(2, -1), compass_bias_deg=3, start_time=start)
    videos = [
        write_flight(scene, flight, tmp_path / f"{name}.mp4")
        for name, flight in (("a", SHORT), ("b", biased))
    ]
    assert videos[0].read_bytes() == videos[1].read_bytes()
    true, recorded = (read_srt(video.with_suffix(".SRT")) for video in videos)
    assert position_to_offset(true.poses.at(1).position, recorded.poses.at(1).position) == pytest.approx(
        (2, -1), abs=0.12
    )
    assert recorded.poses.at(1).yaw_deg - true.poses.at(1).yaw_deg == pytest.approx(3, abs=0.1)
    assert recorded.started_at == pytest.approx(start.timestamp())


@pytest.mark.parametrize(("interval_s", "times_s"), [(1, [0, 1]), (0.6, [0, 0.6, 1.2, 1.8])])
def test_keyframes_come_at_the_interval(tmp_path, interval_s, times_s):
    flight = replace(SHORT, keyframe_interval_s=interval_s, condition="snow")
    with av.open(write_flight(Scene(photo_with_marker(0.1), 0.1), flight, tmp_path / "a.mp4")) as video:
        assert video.streams.video[0].codec_context.name == "h264"
        assert [frame.time for frame in video.decode() if frame.key_frame] == pytest.approx(times_s)


def test_people_are_drawn_where_the_scene_says():
    people = [
        DrawnPerson(2, 1, "standing", (0, 0, 255)),
        DrawnPerson(-3, -2, "lying"),
        DrawnPerson(500, 0),
        DrawnPerson(-500, 0),
    ]
    scene = draw_scene(people, size_m=(16, 16))
    for camera, view in film(scene, Flight(duration_s=0.4, heading_deg=40)):
        assert set(view.boxes) == {0, 1}
        for index, (x0, y0, x1, y1) in view.boxes.items():
            (ground_m,) = camera.pixel_to_ground(((x0 + x1) / 2, (y0 + y1) / 2))
            assert distance_m(offset_to_position(camera.position, *ground_m), scene.positions[index]) < 0.7
        x0, y0, x1, y1 = map(round, view.boxes[0])
        assert cv2.countNonZero(cv2.inRange(view.image[y0:y1, x0:x1], (0, 0, 140), (60, 60, 255))) > 15


def test_a_scene_follows_its_seed():
    first, again, other = (draw_scene(size_m=(10, 8), seed=seed).ground for seed in (1, 1, 2))
    assert first.shape == (200, 250, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_scattered_people_include_close_pairs():
    people = scatter_people(8, (40, 20))
    gaps_m = sorted(math.dist(a[:2], b[:2]) for index, a in enumerate(people) for b in people[:index])
    assert gaps_m[:2] == pytest.approx([1.5, 1.5])
    assert gaps_m[2] > 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pitch_deg": -10}, "sky"),
        ({"pitch_deg": 0}, "pitch"),
        ({"height_m": 1}, "height"),
        ({"duration_s": 0}, "no frame"),
    ],
)
def test_an_impossible_flight_is_refused_and_leaves_no_file(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        write_flight(Scene(photo_with_marker(0.1), 0.1), replace(SHORT, **change), tmp_path / "a.mp4")
    assert not list(tmp_path.iterdir())


def test_two_drones_of_the_demo_see_each_person(tmp_path, monkeypatch):
    thinned = {
        drone: replace(flight, frame_rate=1, size_px=(320, 180)) for drone, flight in fleet.FLIGHTS.items()
    }
    monkeypatch.setattr(fleet, "FLIGHTS", thinned)
    demo = fleet.write_demo(tmp_path / "demo")
    assert [video.stem for video in demo.videos] == ["sim-clear", "sim-fog", "sim-night", "sim-snow"]
    drones = np.zeros(12, int)
    for video in demo.videos:
        track, looks = read_srt(video.with_suffix(".SRT")).poses, np.zeros(12, int)
        for time_s in range(24):
            camera = Camera.from_pose(track.at(time_s), 1280, 720)
            pixels = camera.ground_to_pixel(
                [position_to_offset(camera.position, person) for person in demo.people]
            )
            looks += ((pixels > 0) & (pixels < (1280, 720))).all(1)
        assert 0.03 < camera.metres_per_pixel((640, 360))[0] < 0.045
        drones += looks >= 4
    assert drones.min() >= 2
