import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.geo.ground import TerrainGround
from skysweep.geo.terrain import Terrain
from skysweep.pipeline.analysis.scaling import Band
from skysweep.pipeline.analysis.sweeper import Sweeper
from skysweep.search.coverage.estimate import LEVELS, SEARCHED
from skysweep.search.coverage.grid import cells_to_degrees, degrees_to_cells
from skysweep.vision.types import Weather
from tests.geo.test_terrain import write
from tests.search.coverage.flying import ERRORS, SIZE, earned, frame_of, ground_picture, measure, view_from
from tests.search.tracking.world import CLEAR, SPLIT

GROUND = ground_picture()
NOISE = np.random.default_rng(0).normal(0, 1, GROUND.shape)

places = st.builds(Position, st.floats(-80, 80), st.sampled_from([-180, -179.9999, -70.3, 0, 16.4, 179.9999]))


def grey(levels):
    return np.broadcast_to(levels, GROUND.shape).round().clip(0, 255).astype(np.uint8)


def compressed(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_COLOR)


@given(places)
def test_cells_and_degrees_are_inverse(place):
    assert cells_to_degrees(degrees_to_cells(place[::-1])) == pytest.approx(place[::-1], abs=1e-9)


@given(places, st.floats(0, 360), st.floats(-90, 20), st.floats(5, 150))
def test_only_ground_in_the_picture_and_near_enough_earns(place, yaw_deg, pitch_deg, height_m):
    view = view_from(place, height_m, yaw_deg, pitch_deg)
    if (sweep := measure(view)) is None:
        assert height_m > 40 or pitch_deg > -30 or height_m < 12
        return
    cells = np.argwhere(sweep.qualities)[:, ::-1] + [sweep.column + 0.5, sweep.row + 0.5]
    ground_m = [position_to_offset(place, Position(*each[::-1])) for each in cells_to_degrees(cells)]
    pixels = view.camera.ground_to_pixel(ground_m)
    assert ((pixels > 0) & (pixels < SIZE)).all()
    assert view.camera.metres_per_pixel(pixels).max() < 1 / 6


@given(places, st.floats(0, 360))
def test_a_clear_look_straight_down_is_good_anywhere(place, yaw_deg):
    assert earned(measure(view_from(place, yaw_deg=yaw_deg)), origin=place) >= LEVELS["good"]


def test_quality_falls_with_height_and_with_shrinking():
    by_height = [earned(measure(view_from(height_m=height_m))) for height_m in (35, 50, 80, 140)]
    assert by_height[0] > by_height[1] > SEARCHED > by_height[2] > by_height[3] == 0
    assert earned(measure(scale=0.7)) == pytest.approx(by_height[1], abs=0.01)


def test_a_frame_decoded_at_half_size_earns_the_same():
    half = cv2.resize(GROUND, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert earned(measure(image=half, scale=0.5)) == earned(measure(scale=0.5)) > 0


def test_no_position_and_sky_earn_none():
    assert Sweeper().measure(frame_of(None), CLEAR, None) is None
    assert measure(view_from(pitch_deg=25), scale=None) is None
    with_horizon = measure(view_from(height_m=20, pitch_deg=-15), scale=None)
    assert earned(with_horizon, 0, 45) > SEARCHED
    assert earned(with_horizon, 0, 10) == earned(with_horizon, 0, 200) == 0


def test_bands_earn_by_their_own_scales_and_rows_left_out_earn_none():
    frame = frame_of(view_from(pitch_deg=-30))
    whole, near, both = (
        Sweeper().measure(frame, CLEAR, None, bands)
        for bands in ([], [Band(270, 540, 1)], [Band(270, 540, 1), Band(0, 270, 2)])
    )
    assert earned(near, 0, 45) == earned(whole, 0, 45) > SEARCHED
    assert earned(both, 0, 90) > SEARCHED > earned(whole, 0, 90) > earned(near, 0, 90) == 0


def test_doubt_in_the_position_eats_into_the_edges():
    sure, unsure = (measure(view_from(errors=ERRORS._replace(gps_m=error_m))) for error_m in (0.5, 6))
    assert earned(sure, 15, 0) == earned(sure) > 1.5 * earned(unsure, 15, 0)


@pytest.mark.parametrize(
    "image",
    [
        grey(0),
        grey(16),
        grey(255),
        grey(12 + 3 * NOISE),
        grey(GROUND / 100),
        compressed(cv2.GaussianBlur(GROUND, (0, 0), 5)),
        compressed(cv2.GaussianBlur(GROUND, (0, 0), 20)),
        compressed(cv2.blur(GROUND, (1, 41))),
        compressed(cv2.filter2D(GROUND, -1, np.eye(41) / 41)),
        GROUND[:20, :30],
    ],
    ids=[
        "black",
        "no signal",
        "white",
        "lens cap",
        "night",
        "soft",
        "defocused",
        "smeared",
        "diagonal",
        "tiny",
    ],
)
def test_useless_pictures_earn_none(image):
    assert measure(image=image) is None


def test_sharp_graphics_do_not_save_a_blurred_picture():
    image = cv2.GaussianBlur(GROUND, (0, 0), 5)
    for row in 55, 505:
        cv2.putText(image, "H 35.0 m  D 120 m  N 43.5 E 16.4", (20, row), 0, 1.6, (255, 255, 255), 3)
    assert measure(image=image) is None


def test_a_black_half_earns_none_and_the_other_half_all():
    image = GROUND.copy()
    image[:, :480] = 0
    assert earned(measure(image=image), -9) == 0
    assert earned(measure(image=image), 9) == pytest.approx(earned(measure(), 9), abs=0.03)


def test_bad_weather_earns_less_and_not_none():
    fog = earned(measure(image=grey(GROUND * 0.2 + 160), weather=Weather(1, 0, 0, 0)))
    dark = earned(measure(image=grey(GROUND * 0.15 + NOISE), weather=Weather(0, 1, 0, 0)))
    both = earned(measure(image=grey(GROUND * 0.15 + NOISE), weather=Weather(1, 1, 0, 0)))
    assert earned(measure()) > fog > dark > SEARCHED > both > 0


def test_plain_snow_and_water_are_not_blur_but_a_whiteout_is_not_searched():
    light = np.linspace(-4, 4, SIZE[0])[:, None]
    snow = grey(232 + light + 0.4 * NOISE)
    ripples = 20 * cv2.GaussianBlur(NOISE, (0, 0), 2.5, sigmaY=0.8)
    assert earned(measure(image=snow, weather=Weather(0, 0, 1, 0))) > SEARCHED
    assert earned(measure(image=grey(70 + light + ripples + NOISE))) > SEARCHED
    assert earned(measure(image=snow, weather=Weather(1, 0, 0, 0))) < SEARCHED


def test_a_frozen_picture_earns_none_until_it_moves_again():
    sweeper = Sweeper()
    images = [GROUND, GROUND, compressed(grey(GROUND + 2 * NOISE)), ground_picture(1)]
    views = [view_from(offset_to_position(SPLIT, 0, 5 * step)) for step in range(4)]
    sweeps = [sweeper.measure(frame_of(*each), CLEAR, 1) for each in zip(views, images, strict=True)]
    assert [sweep is not None for sweep in sweeps] == [True, False, False, True]


def test_a_hover_is_not_taken_for_a_frozen_picture():
    sweeper = Sweeper()
    for image in GROUND, grey(GROUND + 2 * NOISE):
        assert earned(sweeper.measure(frame_of(view_from(), image), CLEAR, 1)) > SEARCHED


def test_ground_behind_a_ridge_earns_none(tmp_path):
    def over(surface):
        terrain = Terrain([write(tmp_path / "dem.tif", step=2e-5, centre=SPLIT, surface=surface)])
        ground = TerrainGround(terrain, SPLIT, 540, 1)
        return measure(view_from(height_m=40, pitch_deg=-28, ground=ground, focal_px=1300))

    level = over(lambda _, north_m: 500 + 0 * north_m)
    ridge = over(lambda _, north_m: 500 + np.maximum(15 - abs(north_m - 60), 0))
    flat = measure(view_from(height_m=40, pitch_deg=-28, focal_px=1300))
    assert earned(level, 0, 82) == pytest.approx(earned(flat, 0, 82), abs=0.01)
    assert earned(level, 0, 82) > SEARCHED
    assert [earned(ridge, 0, north_m) for north_m in (68, 75, 82, 88)] == [0] * 4
    assert min(earned(ridge, 0, 52), earned(ridge, 0, 110)) > 0.25
