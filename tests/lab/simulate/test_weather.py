import numpy as np
import pytest

from skysweep.core.errors import InputError
from skysweep.lab.simulate.ground import draw_ground
from skysweep.lab.simulate.weather import CONDITIONS, SteadyWeather, degrade

GROUND = draw_ground(160, 200, 0.05, np.random.default_rng(0))


def flat(level):
    return np.full((96, 96, 3), level, np.uint8)


def weathered(image, condition, strength, seed):
    return degrade(image, condition, strength, np.random.default_rng(seed))


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_seed_decides_the_weather_and_the_input_is_left_alone(condition):
    before = GROUND.copy()
    first, again, other = (weathered(GROUND, condition, 0.7, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(GROUND, before)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_damage_grows_with_strength_from_none(condition):
    def damage(strength):
        return np.mean(
            [abs(weathered(GROUND, condition, strength, seed) - GROUND.astype(int)) for seed in range(8)]
        )

    assert damage(0) == 0
    assert damage(0.02) < 5
    assert damage(0.02) < damage(0.2) < damage(0.9)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 701, 3), (67, 2, 3)])
def test_any_size_is_kept(condition, shape):
    for seed in range(4):
        result = weathered(np.full(shape, 120, np.uint8), condition, 1, seed)
        assert (result.shape, result.dtype) == (shape, np.uint8)


@pytest.mark.parametrize(("strength", "transmission"), [(0.8, 0.3), (1.0, 0.1)])
def test_heavy_fog_lets_the_stated_share_through(strength, transmission):
    def contrast(seed):
        return (
            weathered(flat(220), "fog", strength, seed).mean()
            - weathered(flat(20), "fog", strength, seed).mean()
        )

    assert np.median([contrast(seed) / 200 for seed in range(20)]) == pytest.approx(transmission, abs=0.015)


@pytest.mark.parametrize(("strength", "share"), [(0.8, 0.04), (1.0, 0.01)])
def test_heavy_darkness_leaves_the_stated_light_unless_the_camera_adds_gain(strength, share):
    lights = [(np.median(weathered(flat(255), "dark", strength, seed)) / 255) ** 2.2 for seed in range(60)]
    assert np.percentile(lights, 25) == pytest.approx(share, rel=0.35)
    assert max(lights) > 3 * share


def test_snow_covers_more_as_it_thickens():
    def cover(strength):
        return np.mean([weathered(flat(0), "snow", strength, seed) > 140 for seed in range(20)])

    assert 0 < 3 * cover(0.3) < cover(1)
    assert 0.04 < cover(1) < 0.3


@pytest.mark.parametrize("condition", ["dark", "snow"])
def test_steady_weather_keeps_its_look_while_noise_and_flakes_change(condition):
    weather = SteadyWeather(condition, 0.9, np.random.default_rng(3))
    frames = [weather(GROUND) for _ in range(6)]
    assert not np.array_equal(frames[0], frames[1])
    fresh = [weathered(GROUND, condition, 0.9, seed) for seed in range(6)]
    assert np.std([frame.mean() for frame in frames]) < 0.25 * np.std([frame.mean() for frame in fresh])


@pytest.mark.parametrize(
    ("image", "condition", "strength", "cause"),
    [
        (GROUND, "rain", 0.5, "unknown weather condition 'rain'"),
        (GROUND, "fog", 1.5, "from 0 to 1"),
        (GROUND, "fog", float("nan"), "from 0 to 1"),
        (GROUND[..., 0], "fog", 0.5, "height × width × 3"),
        (GROUND / 255, "fog", 0.5, "float64"),
    ],
)
def test_bad_input_is_named(image, condition, strength, cause):
    with pytest.raises(InputError, match=cause):
        weathered(image, condition, strength, 0)
