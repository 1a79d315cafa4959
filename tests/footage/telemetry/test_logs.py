"""Flight logs, alone and joined to videos."""

import csv
import re
from datetime import timedelta

import pytest
from pytest import approx

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.load import load_telemetry, read_any
from skysweep.geo.earth import distance_m, offset_to_position, wrap_deg
from tests.footage.telemetry.samples import (
    HOME,
    START,
    airdata,
    airdata_rows,
    flown,
    named_cue,
    srt,
    tlog,
    write_video,
)


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def cues(from_s, clock=None, path=flown, rate=30):
    moments = (n / rate for n in range(10 * rate))
    bodies = [
        named_cue(*path(from_s + each)[:2], clock and clock + timedelta(seconds=each)) for each in moments
    ]
    return srt(bodies, 1 / rate)


def hovering(_):
    return HOME, 30.0, 45.0


def assert_flown(pose, time_s):
    position, height_m, yaw_deg = flown(time_s)
    assert distance_m(pose.position, position) < 0.5
    assert (pose.height_m, pose.pitch_deg) == approx((height_m, -60), abs=0.1)
    assert abs(wrap_deg(pose.yaw_deg - yaw_deg)) < 1


@pytest.mark.parametrize(
    ("name", "make"), [("a.CSV", airdata), ("a.tlog", tlog), ("b.tlog", lambda: tlog(signed=True))]
)
def test_a_log_alone(tmp_path, name, make):
    log = read_any(saved(tmp_path, name, make()))
    assert_flown(log.poses.at(31.43), 31.43)  # Between 359° and 1°.
    assert log.started_at == START.timestamp()
    assert log.notes == ["no focal length"]


@pytest.mark.parametrize(
    ("delimiter", "mark", "date"),
    [(";", ",", "17.03.2024"), ("\t", ".", "3/17/2024"), (",", ",", "17/03/2024"), ("|", ".", "17 Mar 2024")],
)
def test_a_log_from_a_spreadsheet(tmp_path, delimiter, mark, date):
    with (tmp_path / "b.csv").open("w", encoding="utf-8-sig") as file:
        rows = [
            [cell.replace(".", mark).replace("2024-03-17", date).upper() for cell in row]
            for row in airdata_rows(5)
        ]
        csv.writer(file, delimiter=delimiter).writerows([["Flight 7"], [], *rows, [""] * 12])
    plain, again = read_any(saved(tmp_path, "a.csv", airdata(seconds=5))), read_any(tmp_path / "b.csv")
    assert (list(again.poses), again.started_at) == (list(plain.poses), plain.started_at)
    assert (again.poses.at(3).takeoff_latitude, again.poses.at(3).takeoff_longitude) == HOME


def test_formatted_cells(tmp_path):
    rows = ['"1,000",46.5,(121.25),10 ft', "2000,46.5,121.25-,10 m", "3000,46.5,−121.25,n/a"]
    text = "\n".join(["Time [ms],Latitude,Longitude,Ascent (feet)", *rows])
    poses = [pose[:4] for pose in read_any(saved(tmp_path, "a.csv", text)).poses]
    assert poses == [(1, *HOME, approx(3.048)), (2, *HOME, None), (3, *HOME, None)]


def test_what_a_log_leaves_in_doubt(tmp_path):
    text = airdata(seconds=5)
    log = read_any(saved(tmp_path, "a.csv", text.replace("2024-03-17", "03/04/2024")))
    assert log.started_at is None
    assert "ambiguous" in log.notes[-1]
    assert read_any(saved(tmp_path, "a.csv", text.replace("(feet)", "(meters)"))).poses.at(
        4
    ).height_m == approx(3.937)
    with pytest.raises(InputError, match=re.escape("needs (feet) or (meters)")):
        read_any(saved(tmp_path, "a.csv", text.replace("(feet)", "")))


def test_a_damaged_tlog_loses_only_the_damaged_part(tmp_path):
    data = tlog()
    log = read_any(saved(tmp_path, "a.tlog", data[:5000] + b"\xfd\x07junk" * 9 + data[5050:-7]))
    assert 236 <= len(log.poses) < 240
    assert_flown(log.poses.at(50), 50)


@pytest.mark.parametrize(("name", "make"), [("flight.csv", airdata), ("flight.tlog", tlog)])
@pytest.mark.parametrize("clock", [None, START + timedelta(hours=5.75, seconds=37.3)])
def test_subtitles_join_the_log_beside_them_in_any_zone(tmp_path, name, make, clock):
    saved(tmp_path, "a.SRT", cues(37.3, clock))
    saved(tmp_path, name, make())
    saved(tmp_path, "another.csv", airdata(path=hovering))
    saved(tmp_path, "crew.csv", "name,radio\n")
    telemetry = load_telemetry(tmp_path / "a.mp4")
    assert telemetry.started_at == approx(START.timestamp() + 37.3, abs=0.05)
    assert len(telemetry.poses) == 300
    assert_flown(telemetry.poses.at(4), 41.3)
    assert telemetry.poses.at(4).focal_35mm == 24


def test_another_flights_log_is_never_joined(tmp_path):
    video = saved(tmp_path, "a.srt", cues(37.3, START + timedelta(minutes=7))).with_suffix(".mp4")
    log = saved(tmp_path, "flight.csv", airdata())
    assert load_telemetry(video).poses.at(4).yaw_deg is None
    assert "at another time" in load_telemetry(video).notes[-1]
    saved(
        tmp_path, "a.srt", cues(37.3, path=lambda at: (offset_to_position(flown(at)[0], 20, 0), flown(at)[1]))
    )
    with pytest.raises(InputError, match="does not match"):
        load_telemetry(video, log)


def test_a_hover_needs_a_mark_or_a_clock(tmp_path):
    subtitles = saved(tmp_path, "a.srt", cues(0, path=hovering, rate=1))
    marked = saved(tmp_path, "marked.txt", airdata(path=hovering))
    unmarked = saved(tmp_path, "unmarked.txt", airdata(path=hovering, recordings=()))
    assert read_any(subtitles, marked).started_at == START.timestamp() + 30
    with pytest.raises(InputError, match="several moments"):
        read_any(subtitles, unmarked)
    saved(tmp_path, "a.srt", cues(0, START + timedelta(hours=-8, seconds=70), hovering, rate=1))
    assert read_any(subtitles, unmarked).started_at == START.timestamp() + 70


def test_a_bare_video_joins_by_its_length_or_clock(tmp_path):
    video = write_video(tmp_path / "a.mp4", 20)
    log = saved(tmp_path, "flight.csv", airdata())
    assert not load_telemetry(video).poses
    assert_flown(load_telemetry(video, log).poses.at(5), 35)
    write_video(video, 20, START + timedelta(hours=2, seconds=31))
    assert_flown(load_telemetry(video).poses.at(5), 35)
    video = write_video(tmp_path / "b.mp4", 3, START + timedelta(seconds=40))
    saved(tmp_path, "b.tlog", tlog())
    pose = load_telemetry(video).poses.at(1)
    assert_flown(pose, 41)
    assert pose.gps_error_m > 6  # At 2.3 m/s, by a clock that may be 3 s out.
    with pytest.raises(InputError, match="neither the video's length nor"):
        load_telemetry(write_video(tmp_path / "c.mp4", 3), log)
