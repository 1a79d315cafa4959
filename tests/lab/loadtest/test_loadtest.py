"""The load test's parts. tests/faults runs the command itself."""

import json
import time
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from skysweep.cli import main
from skysweep.core.errors import ServiceError
from skysweep.footage.transport.messages import decode
from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.lab.loadtest.fleet import Fleet, LinkQuality
from skysweep.lab.loadtest.footage import read_footage
from skysweep.lab.loadtest.judging import count_people, memory_growth, why_not_held
from skysweep.lab.loadtest.laps import Plot, first_free_row
from skysweep.lab.loadtest.scoring import position_of, read_truth
from skysweep.lab.loadtest.usage import Usage


@pytest.fixture(scope="module")
def footage(search):
    return replace(read_footage(search.videos[0]), people=search.people)


def alert(position, source=""):
    geometry = {"type": "Point", "coordinates": position.to_coordinates()}
    return {"geometry": geometry, "properties": {"alert": True, "error_m": 3, "best": {"source": source}}}


def track(chunks):
    return [pose.position for chunk in chunks for pose in chunk.poses]


@given(column=st.integers(0, 1000), row=st.integers(0, 4000))
def test_a_plot_keeps_the_flight_and_is_clear_of_its_neighbours(footage, column, row):
    def flown(column, row):
        return track(chunk for _, chunk in Plot(footage, "run", column, row).chunks("alpha", 0))

    plot, here, home = Plot(footage, "run", column, row), flown(column, row), track(footage.chunks)
    assert distance_m(here[0], here[-1]) == pytest.approx(distance_m(home[0], home[-1]), abs=0.01)
    assert distance_m(position_of(plot.at_home(alert(here[0]))), home[0]) < 0.03
    assert (
        min(distance_m(here[-1], flown(*other)[0]) for other in [(column + 1, row), (column, row + 1)]) > 350
    )


def test_a_second_run_starts_beyond_the_first(footage):
    plot = Plot(footage, "run", 3, 7)
    there = track(chunk for _, chunk in plot.chunks("alpha", 0))[0]
    assert first_free_row(footage, [alert(there, plot.name), alert(Position(50, 8), "demo.mp4")]) == 8
    assert first_free_row(footage, []) == 0


class Collector(list):
    def append(self, drone, message):
        super().append((time.time(), decode(message)))

    def close(self):
        pass


def test_drones_are_staggered_and_their_links_are_as_bad_as_asked(footage):
    short = replace(footage, chunks=[*footage.chunks[:2], footage.chunks[-1]])
    log = Collector()
    with Fleet(short, lambda: log) as fleet:
        flyers = {
            each.id: each for each in fleet.add(30, LinkQuality(loss=0.3, delay_s=0.2, skew_s=50), laps=1)
        }
        assert all(each.landed.wait(60) for each in flyers.values())
    assert len({round(each.takes_off_at % 1 * 10) for each in flyers.values()}) >= 10
    assert 8 <= sum(each.lost for each in flyers.values()) == 90 - len(log) <= 28
    assert 25 < max(abs(each.skew_s) for each in flyers.values()) <= 50
    for arrived_at, chunk in log:
        flyer = flyers[chunk.drone]
        assert chunk.recording.simulated
        assert chunk.recording.started_at == pytest.approx(flyer.takes_off_at + flyer.skew_s, abs=1e-3)
        assert all(arrived_at >= flyer.takes_off_at + each.video_time_s + 0.099 for each in chunk.packets)


def test_a_log_that_refuses_is_reported(footage):
    class Full(Collector):
        def append(self, drone, message):
            raise ServiceError("the disk is full")

    with Fleet(footage, Full) as fleet:
        assert fleet.add(1, LinkQuality())[0].landed.wait(60)
    assert str(fleet.failure) == "the disk is full"


@pytest.mark.parametrize(
    ("latencies_s", "deferred_s", "reason"),
    [
        ([0.3] * 58 + [2.0] * 2, 0, None),
        ([2.0] * 4 + [0.3] * 56, 0, "93% of frames"),
        ([0.1 + each / 50 for each in range(60)], 0, "lag rose by 0.8 s"),
        ([0.3] * 60, 4, "4 s of video was deferred"),
        ([0.3] * 40, 0, "no frame was shown from 21 s"),
        ([], 0, "no frame was shown from 60 s"),
    ],
)
def test_what_counts_as_held(latencies_s, deferred_s, reason):
    verdict = why_not_held(list(enumerate(latencies_s)), 0, 60, deferred_s)
    assert verdict is None if reason is None else reason in verdict


def test_memory_leaves_out_settling_and_shows_redis_apart():
    usage = [
        Usage(at, {"ingest": 100 if at < 10 else 900, "Redis": 100 if at < 50 else 150}, {})
        for at in range(100)
    ]
    memory = memory_growth(usage)
    assert (memory.total.percent, memory.without_redis.percent, memory.parts["Redis"].percent) == (5, 0, 50)


def test_people_are_counted_against_the_truth_and_against_the_lap_alone(footage):
    people, rock = footage.people, offset_to_position(footage.people[0], 40, 0)
    alone, *laps = (
        {"features": list(map(alert, found))} for found in (people[1:], people, [*people[:3], rock])
    )
    laps[1]["features"].append(alert(people[3]))
    laps[1]["features"][-1]["properties"]["alert"] = False
    counted = count_people(footage, alone, laps)
    assert (counted.people, counted.found, counted.false_alerts) == (10, 8, 1)
    assert (counted.found_alone, counted.missed_under_load) == (4, 2)
    assert (counted.missed_each, counted.missed_outright) == ([0, 0, 1, 1], 1)
    assert count_people(replace(footage, people=None), alone, laps).found is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_truth_is_read_as_people_save_it(tmp_path, encoding):
    features = [
        {"geometry": {"type": "Point", "coordinates": [8, 46 + number]}, "properties": properties}
        for number, properties in enumerate([None, {"name": "Zoë"}, {"hard": True}])
    ]
    (tmp_path / "truth.geojson").write_text(json.dumps({"features": features}), encoding, newline="\r\n")
    assert read_truth(tmp_path / "truth.geojson") == ([(46, 8), (47, 8)], [(48, 8)])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "no such file"),
        (["text.mp4"], "not a video"),
        (["VIDEO", "--truth", "text.mp4"], "not JSON"),
        (["VIDEO", "--truth", "list.json"], "expected a GeoJSON collection of points"),
        (["--truth", "list.json"], "--truth goes with a video"),
        (["VIDEO", "--duration", "nan"], "not a number"),
        (["VIDEO", "--drones", "1001"], "not in the range"),
        (["VIDEO", "--out", "list.json"], "exists"),
        (["VIDEO", "--deployed", "--data-dir", "."], "not running"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(search, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in "show_notices", "interrupt_on_signals":  # They would outlast the test.
        monkeypatch.setattr(f"skysweep.cli.loadtest.{name}", lambda: None)
    (tmp_path / "text.mp4").write_text("words")
    (tmp_path / "list.json").write_text("[]")
    words = [str(search.videos[0]) if each == "VIDEO" else each for each in arguments]
    result = CliRunner().invoke(main, ["loadtest", *words])
    assert result.exit_code != 0
    assert cause in result.stderr.splitlines()[-1]
