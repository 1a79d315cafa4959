from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.settings import Settings
from skysweep.footage.transport.chunking import read_file
from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, offset_to_position
from skysweep.geo.ground import FlatGround
from skysweep.geo.pose import Pose
from skysweep.geo.view import Errors, Fix, View
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, draw_scene
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.analysis.recording import RecordingAnalyser
from skysweep.pipeline.analysis.scaling import bands_for
from skysweep.pipeline.scan.parts import assign, split
from skysweep.search.incidents.looks import Look, Sighting
from skysweep.vision.boxes import overlaps
from skysweep.vision.types import Weather
from tests.support import write_counter_video

HERE = Position(43, 16)
CLEAR, FOG = Weather(0, 0, 0, 0), Weather(1, 0, 0, 0)
SHORT_SIDE_M = 30 * 96 / (24 / 34.6 * 160)


@pytest.fixture(scope="module")
def models():
    return Models(Settings(), threads=1)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pace")
    paths = {s: write_counter_video(folder / f"{s}.mp4", seconds=10.1, g=10 * s, bf=0) for s in (1, 2, 10)}
    return {s: list(read_file(path, "drone", pytest.fail)) for s, path in paths.items()}


def look_times(models, chunks, speed_m_s, weather=CLEAR, scores=lambda _: [], eagerness=1, pixels=500_000):
    poses = [Pose(t, *offset_to_position(HERE, 0, speed_m_s * t), 30, 0, -90, 0, 24) for t in range(12)]
    analyser = RecordingAnalyser(models, chunks[0], pytest.fail)
    frames, times, analyser.pace.eagerness = analyser.frames, [], eagerness
    for chunk in chunks:
        for frame in frames.feed(chunk.model_copy(update={"poses": poses})):
            times.append(frame.video_time_s)
            seen = [Sighting((0, 0, 9, 9), score, Fix(HERE, 2, 1), b"") for score in scores(times[-1])]
            analyser.pace.follow(
                Look(chunk.recording, times[-1], frame.location, (1, 1), weather, seen), pixels
            )
            assert frame.gap_s == 0
    return times


@pytest.mark.parametrize("speed_m_s", [0, 5])
def test_clear_empty_ground_gets_every_other_keyframe(models, videos, speed_m_s):
    assert look_times(models, videos[1], speed_m_s) == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("reason", [{"weather": FOG}, {"eagerness": 2}])
def test_bad_weather_or_room_to_spare_gets_every_keyframe(models, videos, reason):
    assert look_times(models, videos[1], 5, **reason) == list(range(11))


def test_a_weak_sighting_gets_looks_until_it_is_settled(models, videos):
    scores = {2: [0.5], 3: [0.3], 4: [0.9], 6: [0.5]}
    assert look_times(models, videos[1], 5, scores=lambda t: scores.get(t, [])) == [0, 2, 3, 4, 6, 8, 10]


def test_faint_clutter_gets_one_more_look_and_someone_new_gets_one_soon(models, videos):
    assert look_times(models, videos[1], 0, scores=lambda _: [0.25]) == [0, 1, 3, 5, 7, 9]
    assert look_times(models, videos[1], 0, scores=lambda t: [0.9] * (t > 3)) == [0, 2, 4, 5, 7, 9]


def test_from_high_up_looks_are_further_apart_but_not_while_someone_is_followed(models, videos):
    assert look_times(models, videos[1], 0, pixels=8e6) == [0, 4, 8]
    assert look_times(models, videos[1], 0, pixels=8e6, scores=lambda t: [0.9] * (t > 3)) == [0, 4, 6, 10]


@given(st.floats(0, 25), st.sampled_from([1, 2, 10]))
def test_each_spot_gets_about_two_looks_at_any_speed(models, videos, speed_m_s, keyframes_s):
    step_s = max(np.diff(look_times(models, videos[keyframes_s], speed_m_s)))
    assert speed_m_s * (step_s - 0.1) <= 0.56 * SHORT_SIDE_M
    assert step_s <= 2.8


def test_parts_look_at_the_whole_video_and_at_no_frame_twice(models, tmp_path):
    chunks = read_file(write_counter_video(tmp_path / "a.mp4", seconds=60.1), "drone", pytest.fail)
    looked, learned = [], None
    for part in split(chunks):
        analyser = RecordingAnalyser(models, part.first, pytest.fail, learned=learned)
        looked.append([look.video_time_s for look in part.looks(analyser)])
        learned = analyser.learned
    assert looked == [list(range(25)), list(range(25, 49)), list(range(49, 61))]


def test_an_analyser_goes_on_with_the_pace_height_and_weather_of_the_last(models, search):
    chunks = [
        chunk.model_copy(update={"poses": [pose._replace(height_m=12) for pose in chunk.poses]})
        for chunk in read_file(search.videos[0], "east", pytest.fail)
    ]
    cut = next(at for at, chunk in enumerate(chunks) if chunk.start_s >= 5)
    first = RecordingAnalyser(models, chunks[0], pytest.fail)
    assert [look for chunk in chunks[:cut] for look in first.feed(chunk)][-1].location.settled
    second = RecordingAnalyser(models, chunks[cut], pytest.fail, learned=first.learned)
    assert second.learned == first.learned and second.pace.longest_s == first.pace.longest_s
    assert {"fog", "correction_m"} <= second.learned.keys()
    (frame,) = second.frames.feed(chunks[cut])
    assert frame.view.camera.height_m == pytest.approx(29, rel=0.1)


@given(st.lists(st.floats(0, 2000), min_size=1, max_size=6), st.integers(1, 16))
def test_every_part_is_assigned_once_with_fewer_cuts_than_workers(lengths_s, workers):
    files = {Path(str(number)): length_s for number, length_s in enumerate(lengths_s)}
    assignments = assign(files, workers)
    assert len(assignments) < len(files) + workers
    for path, length_s in files.items():
        for start_s in np.arange(0, length_s + 1, 24):
            assert (
                sum(each.path == path and each.from_s <= start_s < each.until_s for each in assignments) == 1
            )


@given(st.floats(8, 120), st.floats(-40, -5), st.floats(-10, 10))
def test_bands_climb_from_the_bottom_without_a_gap_and_stop_below_the_sky(height_m, pitch_deg, roll_deg):
    camera = Camera(HERE, height_m, 0, pitch_deg, roll_deg, 1330, 1920, 1080)
    bands = bands_for(View(camera, FlatGround(height_m, 1), Errors(2, 2, 1, 0, 0)), 0.045)
    assert [band.bottom_px for band in bands] == [1080, *(band.top_px for band in bands)][:-1]
    assert [band.scale for band in bands] == sorted(band.scale for band in bands)
    for band in bands:
        assert not np.isnan(camera.pixel_to_ground([(0, band.top_px), (1920, band.top_px)])).all()


def test_an_oblique_frame_shows_people_near_and_far(models, tmp_path):
    people = [DrawnPerson(east_m, -2, "waving", (40, 40, 205)) for east_m in (-12, -4, 8, 24)]
    flight = Flight(height_m=14, pitch_deg=-28, size_px=(1920, 1080), duration_s=0.2, speed_m_s=0)
    scene = draw_scene(people, size_m=(80, 60), seed=5)
    chunk = next(read_file(write_flight(scene, flight, tmp_path / "a.mp4"), "drone", pytest.fail))
    (frame,) = RecordingAnalyser(models, chunk, pytest.fail).frames.feed(chunk)
    (look,) = RecordingAnalyser(models, chunk, pytest.fail).feed(chunk)
    assert len(bands_for(frame.view, 0.045)) > 1
    found = [each.box for each in look.sightings if each.score > 0.5]
    truths = scene.view(frame.view.camera).boxes.values()
    assert len(truths) == len(people)
    pairs = overlaps(np.array(found), np.array(list(truths))) > 0.5
    assert pairs.sum(0).tolist() == pairs.sum(1).tolist() == [1] * len(people)
