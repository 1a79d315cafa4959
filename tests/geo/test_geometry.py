import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, distance_m, offset_to_position, position_to_offset
from skysweep.geo.ground import FlatGround
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose
from skysweep.geo.view import RADIUS_90, Errors, View

positions = st.builds(Position, st.floats(-84, 84), st.floats(-180, 180) | st.sampled_from([179.9999, -180]))
metres = st.floats(-300, 300)


def camera(height_m=30, yaw_deg=0, pitch_deg=-90, roll_deg=0):
    return Camera(Position(43.5, 16.4), height_m, yaw_deg, pitch_deg, roll_deg, 1000, 1920, 1080)


def locate(camera, *pixel):
    view = View(camera, FlatGround(camera.height_m, 1.5, unknown_slope=0), Errors(2, 2, 1, 0, 0))
    return view.locate(np.array([pixel], float))[0]


@given(positions, metres, metres)
def test_offsets_round_trip_and_agree_with_geodesics(origin, east_m, north_m):
    there = offset_to_position(origin, east_m, north_m)
    assert -180 <= there.longitude <= 180
    assert position_to_offset(origin, there) == pytest.approx((east_m, north_m), abs=1e-6)
    geodesic_m = Geod(ellps="WGS84").inv(*origin[::-1], *there[::-1])[2]
    assert distance_m(origin, there) == pytest.approx(geodesic_m, abs=0.1)


@given(st.floats(5, 150), st.floats(-180, 180), st.floats(-90, -55), st.floats(-180, 180), st.floats(0, 1))
def test_pixels_round_trip_through_the_ground(height_m, yaw_deg, pitch_deg, roll_deg, share):
    view = camera(height_m, yaw_deg, pitch_deg, roll_deg)
    pixel = [1920 * share, 1080 * (1 - share)]
    if not np.isnan(ground_m := view.pixel_to_ground(pixel)).any():
        assert view.ground_to_pixel(ground_m)[0] == pytest.approx(pixel, abs=1e-4)


@pytest.mark.parametrize(
    ("view", "pixel", "ground_m"),
    [
        (camera(), (960, 40), (0, 15)),
        (camera(), (1460, 540), (15, 0)),
        (camera(yaw_deg=90), (960, 40), (15, 0)),
        (camera(yaw_deg=90), (1460, 540), (0, -15)),
        (camera(yaw_deg=180, pitch_deg=-45), (960, 540), (0, -30)),
        (camera(roll_deg=180), (960, 40), (0, -15)),
    ],
)
def test_directions(view, pixel, ground_m):
    assert view.pixel_to_ground(pixel)[0] == pytest.approx(ground_m, abs=1e-9)


def test_sky_and_the_horizon_have_no_position():
    level = camera(pitch_deg=0)
    assert [locate(level, 960, y) for y in (100, 540, 600)] == [None] * 3
    assert locate(level, 960, 1000).bias_m > 2 * locate(camera(), 960, 540).bias_m


@pytest.mark.parametrize("lacking", ["latitude", "height_m", "yaw_deg", "pitch_deg", "focal_35mm"])
def test_an_incomplete_pose_gives_no_camera(lacking):
    pose = Pose(0, 43.5, 16.4, 30, 0, -90, 0, 24)
    assert Camera.from_pose(pose, 1920, 1080).focal_px == pytest.approx(1331.8, abs=0.1)
    assert Camera.from_pose(pose._replace(**{lacking: None}), 1920, 1080) is None


@pytest.mark.parametrize("pitch_deg", [-90, -60, -35])
def test_the_radius_holds_nine_times_in_ten(pitch_deg):
    rng = np.random.default_rng(0)
    true, inside = camera(40, 0, pitch_deg), []
    for _ in range(500):
        pixel = rng.uniform(0, (1920, 1080))
        person = offset_to_position(true.position, *(true.pixel_to_ground(pixel)[0] * 39.5 / 40))
        place = offset_to_position(true.position, *rng.normal(0, 2, 2))
        angles = rng.normal([0, pitch_deg], [2, 1])
        fix = locate(Camera(place, rng.normal(40, 1.5), *angles, 0, 1000, 1920, 1080), *pixel)
        if fix:
            inside.append(distance_m(fix.position, person) <= RADIUS_90 * fix.bias_m)
    assert 0.86 <= np.mean(inside) <= 0.96


@given(st.floats(-0.3, 0.1), st.floats(0, 1), st.floats(0, 1))
def test_a_distorting_lens_round_trips_and_agrees_with_opencv(k1, across, down):
    optics = Optics(distortion=(k1, 0.11, 0.001, -0.001, -0.02), centre_offset=(0.01, -0.005))
    view = Camera(Position(0, 0), 30, 0, -90, 0, 1300, 1920, 1080, optics)
    pixel = np.array([1920 * across, 1080 * down])
    (ray,) = view.pixel_to_ray(pixel)
    assert view.ray_to_pixel(ray)[0] == pytest.approx(pixel, abs=0.05)
    lens = np.array([[1300, 0, 979.2], [0, 1300, 530.4], [0, 0, 1]])
    seen = cv2.projectPoints(
        (ray * [1, -1, -1])[None], np.zeros(3), np.zeros(3), lens, np.array(optics.distortion)
    )
    assert seen[0].ravel() == pytest.approx(pixel, abs=0.05)
