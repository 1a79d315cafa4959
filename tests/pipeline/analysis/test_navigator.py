import itertools

import numpy as np
import pytest

from benchmarks import hillside
from benchmarks.positions import search as simulate
from benchmarks.positions import summarise
from skysweep.core.settings import Settings
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.messages import Recording
from skysweep.geo.earth import offset_to_position
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose, PoseTrack
from skysweep.geo.terrain import Terrain
from skysweep.geo.view import RADIUS_90
from skysweep.pipeline.analysis.navigator import Navigator
from tests.geo.test_terrain import HERE, write
from tests.pipeline.analysis.test_picker import pick

SIZE = (1920, 1080)
POSE = Pose(0, *HERE, 40, 0, -90, 0, 24)
TAKEOFF = offset_to_position(HERE, 100, 0)


def locate(pose, terrain=None, optics=None, earlier=None, **settings):
    recording = Recording(drone="a", id="a", source="a", started_at=0, optics=optics or Optics())
    navigator = Navigator(recording, PoseTrack(), terrain, Settings(terrain=settings))
    for each in filter(None, [earlier, pose]):
        navigator.add_poses([each])
        located = navigator.locate(each.time_s, SIZE, None)
    return located


@pytest.fixture(scope="module")
def slope(tmp_path_factory):
    """1000 m under the drone, and 1050 m at the take-off point."""
    return Terrain([write(tmp_path_factory.mktemp("terrain") / "slope.tif")])


@pytest.mark.parametrize(
    ("fields", "settings", "height_m", "doubt"),
    [
        (
            {"takeoff_latitude": TAKEOFF[0], "takeoff_longitude": TAKEOFF[1], "stated_altitude_m": 1200},
            {},
            90,
            None,
        ),
        ({"sea_level_m": 1090, "ellipsoid_m": 1138}, {}, 90, None),
        ({"sea_level_m": 1042, "ellipsoid_m": 1090}, {"datum": "ellipsoid"}, 90, None),
        ({"ellipsoid_m": 1138}, {"geoid_m": 48}, 90, None),
        ({"sea_level_m": 1042}, {"datum": "ellipsoid", "geoid_m": 48}, 90, None),
        ({"ellipsoid_m": 1138}, {}, 138, "another datum"),
        ({"stated_altitude_m": 1090}, {}, 90, "take-off point is unknown"),
        ({"stated_altitude_m": -122.8}, {}, 40, "take-off point is unknown"),
    ],
)
def test_heights_are_kept_apart_for_a_recording_begun_in_the_air(slope, fields, settings, height_m, doubt):
    location, view = locate(POSE._replace(**fields), slope, **settings)
    assert view.camera.height_m == pytest.approx(height_m, abs=0.1)
    assert [doubt in caveat for caveat in location.caveats] == [True] * bool(doubt)
    assert (view.ground.altitude_error_m > 10) == bool(doubt)


def test_a_recording_begun_on_the_ground_knows_its_take_off_point(slope):
    _, view = locate(POSE._replace(time_s=60), slope, earlier=Pose(0, *TAKEOFF, 0.2, 0, 0, 0, 24))
    assert view.camera.height_m == pytest.approx(90, abs=0.1)


@pytest.mark.parametrize(
    ("lacking", "optics", "caveat"),
    [
        ({"yaw_deg": None, "aircraft_yaw_deg": 0}, None, "no gimbal heading"),
        ({"pitch_deg": None}, Optics(mount_pitch_deg=-90), "no gimbal pitch"),
        ({"focal_35mm": None}, None, "focal length is unknown"),
    ],
)
def test_what_is_assumed_widens_the_radius_and_says_so(lacking, optics, caveat):
    pixel = np.array([[1800.0, 200]])
    location, view = locate(POSE._replace(**lacking), optics=optics)
    assert view.locate(pixel)[0].bias_m > 1.15 * locate(POSE)[1].locate(pixel)[0].bias_m
    assert any(caveat in each for each in location.caveats)


@pytest.mark.parametrize(
    "lacking", [{"pitch_deg": None}, {"yaw_deg": None}, {"height_m": None}, {"height_m": -20}]
)
def test_with_no_angles_or_height_only_the_drones_own_position_is_given(lacking):
    location, view = locate(POSE._replace(**lacking))
    assert (view, location.coarse.position) == (None, HERE)
    assert RADIUS_90 * location.coarse.bias_m >= 149
    assert "the drone's own position" in location.caveats[0]


@pytest.mark.parametrize("told_m", [29, 12, 60])
def test_the_pictures_motion_corrects_a_height_that_the_ground_does_not_match(search, told_m):
    chunks = list(read_file(search.videos[0], "east", pytest.fail))
    told = [
        c.model_copy(update={"poses": [pose._replace(height_m=told_m) for pose in c.poses]}) for c in chunks
    ]
    last = pick(told)[-1]
    assert last.location.settled
    assert last.view.camera.height_m == pytest.approx(29, rel=0.1)


@pytest.mark.parametrize("delay_s", [1.0, 4.6])
def test_a_turn_settles_the_videos_delay(delay_s):
    rng = np.random.default_rng(0)
    sortie = hillside.Sortie(1, rng, hillside.Link(2.0, delay_s))
    looks = list(itertools.islice(sortie.looks(hillside.Crowd(rng), None, set()), 70))
    unknown = ["the video's delay is not yet known" in look.location.caveats for look in looks]
    assert (unknown[3], unknown[-1]) == (True, False)
    assert looks[-1].time - hillside.STARTED_AT == pytest.approx(looks[-1].video_time_s, abs=0.5)


@pytest.mark.parametrize("late", [False, True])
def test_five_drones_over_steep_ground(store, tmp_path, late):
    outcome = simulate(store, tmp_path, 1, late, with_terrain=True)
    inside, median_error_m, _ = summarise([outcome])
    assert inside >= 0.85
    assert median_error_m < 4
    assert 48 <= outcome.incidents <= 53
