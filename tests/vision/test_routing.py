import pytest

from skysweep.vision.routing import Router, smooth_weather
from skysweep.vision.types import Weather

CLEAR, FOG, THERMAL = Weather(0, 0, 0, 0), Weather(1, 0, 0, 0), Weather(1, 1, 0, 1)


@pytest.mark.parametrize(
    ("router", "weather", "route"),
    [
        (Router("routed", False), CLEAR, []),
        (Router("routed", False), Weather(0.9, 0.8, 0.1, 0), ["dark", "fog"]),
        (Router("routed", True), Weather(0.9, 0.1, 0.7, 0), ["fog", "snow", "edge"]),
        (Router("unified", False), FOG, ["unified"]),
        (Router("stretch", False), THERMAL, []),
        (Router("none", False), FOG, []),
    ],
)
def test_routes(router, weather, route):
    assert router.route(weather) == route
    assert set(route) <= set(router.enhancers)


def test_one_odd_frame_does_not_change_the_route_but_two_do():
    once = smooth_weather(FOG, CLEAR)
    assert (once.conditions, smooth_weather(FOG, once).conditions) == ([], ["fog"])


def test_a_switch_of_camera_takes_effect_at_once():
    assert smooth_weather(THERMAL, CLEAR) == THERMAL
    assert smooth_weather(CLEAR, THERMAL) == CLEAR
