"""A scan that is stopped, in each way, and given again."""

import json
import os
import shutil
import sys
from datetime import UTC, datetime

import pytest

from skysweep.search.archives.archive import read_parts
from tests.support import run, small_disk, write_counter_video

# `scan`, with something going wrong in it. Its refreshes are made immediate, and its parts short.
_SCAN = """
import os, signal, sys, time
from skysweep.cli import main
from skysweep.pipeline.analysis import frame_analyser as analyser
from skysweep.pipeline.scan import analysis as scan, parts, results
results._LEAST_REST_S = results._REST_PER_REFRESH = 0
scan._PAUSE_EVERY_S = 0.01
parts.PART_S, scan._MAX_WORKERS = 1, 1
def after(owner, name, when, then):
    real = getattr(owner, name)
    def changed(*arguments, **options):
        result = real(*arguments, **options)
        if when(*arguments):
            then()
        return result
    setattr(owner, name, changed)
def always(*_):
    return True
def fail():
    raise OSError(28, "No space left on device")
after(analyser.FrameAnalyser, "analyse", always, lambda: print("look", flush=True) or time.sleep(0.2))
{fault}
main()
"""


def scan(card, out, fault="", **options):
    return run(
        "-c", _SCAN.format(fault=fault), "scan", card, "--out", out, program=[sys.executable], **options
    )


def features(path):
    return json.loads(path.read_text())["features"]


@pytest.fixture(scope="module")
def whole(search, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    return scan(search.videos[0], out).stdout.count("look"), features(out / "incidents.geojson")


KILLED = "after(results.Results, 'write', lambda *a: a[1].alert_ids(), lambda: os.kill(os.getpid(), 9))"
LATE_ERROR = """
from skysweep.pipeline.examination.examiner import Examiner
after(Examiner, 'finish', bool, lambda: 1 / 0)
"""


@pytest.mark.parametrize("fault", [KILLED, LATE_ERROR], ids=["killed", "late error"])
def test_it_leaves_partial_results_and_goes_on_to_the_same_end(search, whole, tmp_path, fault):
    assert scan(search.videos[0], tmp_path, fault).returncode != 0
    assert any(each["properties"]["alert"] for each in features(tmp_path / "incidents.partial.geojson"))
    again = scan(search.videos[0], tmp_path)
    assert again.returncode == 0, again.stderr
    assert again.stdout.count("look") < whole[0]
    assert features(tmp_path / "incidents.geojson") == whole[1]
    assert not [each for each in tmp_path.iterdir() if "partial" in each.name or each.name == ".scan"]


def test_positions_are_written_before_pictures(search, whole, tmp_path):
    result = scan(
        search.videos[0],
        tmp_path,
        "results._LEAST_REST_S = 1e9; after(results, 'run_view', lambda *_: True, fail)",
    )
    assert result.returncode == 1 and "No space left" in result.stderr
    assert features(tmp_path / "incidents.geojson") == whole[1]
    assert scan(search.videos[0], tmp_path).stdout.count("look") == 0


def test_no_crop_expires_before_it_is_examined(search, tmp_path):
    fault = """
from skysweep.pipeline.examination.examiner import Examiner
finish = Examiner.finish
def telling(examiner):
    redis = examiner._store.redis
    print("lives", {redis.ttl(key) for key in redis.keys("skysweep:glimpse:*")})
    finish(examiner)
Examiner.finish = telling
"""
    assert "lives {-1}" in scan(search.videos[0], tmp_path, fault).stdout


def test_a_part_that_crashes_the_program_is_skipped_and_listed(tmp_path):
    video, out = write_counter_video(tmp_path / "a.mp4", 4), tmp_path / "out"
    crash = "after(analyser.FrameAnalyser, 'analyse', lambda _, frame: frame.video_time_s == 2, os.abort)"
    results = [scan(video, out, crash, cwd=tmp_path) for _ in range(3)]
    assert [each.returncode for each in results] == [-6, -6, 1]
    assert "crashes the decoder" in results[-1].stderr
    assert "crashes the decoder" in (out / "report.html").read_text()


def test_every_file_of_a_card_is_analysed_or_listed(search, tmp_path):
    card = tmp_path / "card"
    card.mkdir()
    write_counter_video(card / "flight.mpeg", 2, rate=25, codec="mpeg2video")
    for name in "DJI_0002.DNG", "flight.LRF", "broken.JPG":
        (card / name).write_bytes(b"not what it seems")
    result = run("scan", card, "--out", tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text()
    assert result.returncode == 1
    assert all(
        name in result.stderr and name in report for name in ("DJI_0002.DNG", "broken.JPG", "flight.LRF")
    )
    (drones,) = [
        part.items
        for part in read_parts(tmp_path / "out/operation.skysweep")
        if part.key == b"skysweep:drones"
    ]
    assert json.loads(drones[1])["frames_analysed"] > 0


def test_the_zone_is_that_of_the_drones_clock_whatever_the_machines(search, tmp_path):
    video = shutil.copy(search.videos[0], tmp_path)
    shutil.copy(search.videos[0].with_suffix(".SRT"), tmp_path)
    environment = {**os.environ, "TZ": "America/Denver"}
    run("scan", video, "--out", tmp_path / "out", "--time-zone", "Pacific/Fiji", env=environment)
    first_seen = min(
        each["properties"]["first_seen"] for each in features(tmp_path / "out/incidents.geojson")
    )
    on_its_clock = datetime(2026, 3, 14, 9, tzinfo=UTC).astimezone().replace(tzinfo=UTC)
    assert (on_its_clock - datetime.fromisoformat(first_seen)).total_seconds() == pytest.approx(
        12 * 3600, abs=6
    )


def test_a_temporary_folder_that_fills_costs_nothing(search, whole, tmp_path):
    with small_disk(tmp_path / "small", 8) as is_mounted:
        if not is_mounted:
            pytest.skip("mounting a small disk needs root")
        fault = f"""
from pathlib import Path
from tests.support import fill
after(analyser.FrameAnalyser, "analyse", always, lambda: fill(Path("{tmp_path}/small/hog")))
"""
        result = scan(search.videos[0], tmp_path, fault, env={**os.environ, "TMPDIR": f"{tmp_path}/small"})
    assert result.returncode == 0, result.stderr
    assert features(tmp_path / "incidents.geojson") == whole[1]
