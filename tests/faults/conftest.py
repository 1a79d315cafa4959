from dataclasses import replace

import pytest

from skysweep.lab.loadtest.footage import read_footage
from skysweep.lab.simulate.fleet import Demo
from skysweep.lab.simulate.flight import Flight, write_flight
from skysweep.lab.simulate.scene import DrawnPerson, draw_scene

PEOPLE = [
    DrawnPerson(-4, 4, "waving", (40, 40, 205)),
    DrawnPerson(-2, 5.2, "walking", (200, 110, 40)),
    DrawnPerson(-1, -6, "walking", (50, 205, 235)),
    DrawnPerson(4, 6, "running", (30, 120, 240)),
    DrawnPerson(5, -3, "lying", (40, 40, 205)),
]
"""All plain to see, so that any look finds them, and only a fault can change the result."""


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Two passes over the same people, from drones whose positions disagree by 2 m."""
    folder, scene = tmp_path_factory.mktemp("flights"), draw_scene(PEOPLE, size_m=(70, 60), seed=3)
    east = Flight(duration_s=5.2, speed_m_s=2, size_px=(1024, 576), gps_bias_m=(0.9, -0.6))
    west = replace(east, heading_deg=270, gps_bias_m=(-0.8, 0.7))
    drawn = [write_flight(scene, east, folder / "east.mp4"), write_flight(scene, west, folder / "west.mp4")]
    return Demo(drawn, scene.positions)


@pytest.fixture(scope="session")
def flights(videos):
    return [replace(read_footage(video), people=videos.people) for video in videos.videos]


def pytest_terminal_summary(terminalreporter):
    reports = [each for outcome in ("passed", "failed") for each in terminalreporter.getreports(outcome)]
    rows = [(each, dict(each.user_properties)) for each in sorted(reports, key=lambda each: each.start)]
    if rows := [(report, row) for report, row in rows if "fault" in row]:
        terminalreporter.section("faults: seconds until the part was back, and from then until work resumed")
        columns = {"profile": 9, "fault": 20, "back_s": 7, "resumed_s": 10, "people": 9, "edits": 6}
        terminalreporter.line(" ".join(name.ljust(width) for name, width in columns.items()))
        for report, row in rows:
            cells = [str(row.get(name, "-")).ljust(width) for name, width in columns.items()]
            terminalreporter.line(" ".join([*cells, report.outcome]))
