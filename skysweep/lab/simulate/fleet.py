"""The demo: four drones, each in its own weather, search one valley for twelve people."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skysweep.geo.earth import Position
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, Scene, draw_scene

_RED, _ORANGE, _YELLOW = (40, 40, 205), (30, 120, 240), (50, 205, 235)
_BLUE, _WHITE = (200, 110, 40), (230, 230, 230)
_PEOPLE = (
    DrawnPerson(-24, 13, "waving", _RED),
    DrawnPerson(-15, 4, "walking", _BLUE),
    DrawnPerson(-13.6, 5.2, "walking", _ORANGE),
    DrawnPerson(-22, -12, "lying", _YELLOW),
    DrawnPerson(-7, -17, "standing", _WHITE),
    DrawnPerson(-4, 17, "walking", _YELLOW),
    DrawnPerson(2, -3, "lying", _RED),
    DrawnPerson(4, -1.8, "waving", _BLUE),
    DrawnPerson(12, 12, "sitting", _ORANGE),
    DrawnPerson(14, -15, "running", _RED),
    DrawnPerson(23, 3, "waving", _WHITE),
    DrawnPerson(25, 17, "lying", _BLUE),
)
_pass = partial(Flight, duration_s=24, speed_m_s=2.3)

FLIGHTS = {
    "sim-clear": _pass(over_m=(-3, 10), heading_deg=90, gps_bias_m=(0.5, -0.4), compass_bias_deg=0.4),
    "sim-fog": _pass(
        over_m=(3, -10), heading_deg=270, gps_bias_m=(-0.8, 0.5), condition="fog", strength=0.8, seed=1
    ),
    "sim-night": _pass(
        over_m=(-14, -3), heading_deg=0, gps_bias_m=(0.3, 0.9), condition="dark", strength=0.7, seed=2
    ),
    "sim-snow": _pass(
        over_m=(14, 3), heading_deg=180, compass_bias_deg=-0.7, condition="snow", strength=0.5, seed=3
    ),
}
"""The flight of each drone, by its id."""


class Demo(NamedTuple):
    """The videos, whose stems are the drone ids, and where the people really are."""

    videos: list[Path]
    people: list[Position]


def demo_scene() -> Scene:
    return draw_scene(_PEOPLE, size_m=(100, 100), seed=1)


def write_demo(folder: Path) -> Demo:
    """Record every drone's video and SRT in `folder`."""
    scene = demo_scene()
    with ThreadPoolExecutor() as pool:
        videos = pool.map(lambda drone: write_flight(scene, FLIGHTS[drone], folder / f"{drone}.mp4"), FLIGHTS)
        return Demo(list(videos), scene.positions)
