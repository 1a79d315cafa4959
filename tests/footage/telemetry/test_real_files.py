"""Real aircraft's files against their known answers."""

import csv
import json
import math
import re

import numpy as np
import pytest
from click.testing import CliRunner
from pyproj import Geod
from pytest import approx

from skysweep.cli import main
from skysweep.footage.telemetry.cameras import find_optics
from skysweep.footage.telemetry.klv import KlvDecoder, _items
from skysweep.footage.telemetry.load import load_telemetry, read_any
from skysweep.geo.camera import SENSOR_WIDTH_35MM, Camera
from skysweep.geo.earth import Position, distance_m, offset_to_position
from skysweep.geo.pose import Pose

ANSWERS = {
    "srt/matrice_30t_thermal.SRT": (455, 47.774885, 14.183127, {"height_m": 58.277, "pitch_deg": -89.1}),
    "srt/phantom4_rtk.SRT": (
        55,
        -34.237922,
        -58.851745,
        {"height_m": 85.8, "yaw_deg": 110.4, "pitch_deg": -24.4},
    ),
    "srt/phantom4_pro.SRT": (5, 47.4692, 8.2090, {"height_m": 45.6, "time": None}),
    "srt/matrice_300.srt": (381, 36.6146, -6.1120, {"height_m": 0.3}),
    "srt/mavic2_zoom.SRT": (300, 31.452012, 74.398751, {"focal_35mm": 24, "height_m": None}),
    "srt/mavic_air2.srt": (25, 41.420684, 2.162162, {"yaw_deg": None, "pitch_deg": None}),
    "srt/air3s.SRT": (5, 34.270373, -84.176160, {"yaw_deg": None, "pitch_deg": None}),
    "srt/mini5pro.SRT": (5, 53.365108, 6.460719, {"height_m": 6, "sea_level_m": None}),
    "srt/neo2_before_lock.SRT": (3, 32.848932, -84.861966, {"video_time_s": 0.1}),
    "srt/mavic_pro_gps_gaps.SRT": (530, 42.4668, -1.2218, {"gps_error_m": 4.1}),
    "srt/two_dialects.srt": (12, -34.650200, -59.409424, {"takeoff_latitude": -34.650736}),
    "srt/cut_off.SRT": (19, -34.7383, -58.4563, {"height_m": 20.1}),
    "srt/pairs_with_airdata.srt": (39, 38.7225, -121.1689, {"height_m": -1.5}),
    "flightlog/airdata.csv": (6073, 38.7215259, -121.1693260, {"yaw_deg": 312.4, "sea_level_m": 142.07}),
    "klv/st0601_flight.klv": (
        711,
        41.095740,
        -104.870216,
        {"sea_level_m": 2933.03, "ground_sea_level_m": 1867.2},
    ),
    "klv/st0601_key_prefix_lost.klv": (6, 54.681323, -110.168560, {}),
    "klv/h264_klv.ts": (30, 60.176823, 128.426759, {"video_time_s": 0}),
    "photos/DJI_0024.JPG": (
        1,
        46.8428646,
        -91.9936967,
        {"height_m": 39.9, "yaw_deg": -140, "pitch_deg": -89.9},
    ),
    "photos/H20N_0006_R.JPG": (1, 22.596196, 114.007268, {"yaw_deg": -106.6, "aircraft_yaw_deg": -86}),
}
CAUSES = {
    "srt/mavic_air_no_gps.SRT": "no cue has a position",
    "srt/empty.SRT": "no cue",
    "klv/st0601_bad_checksum.bin": "bad checksum",
    "klv/h264_no_klv.ts": "no KLV",
    "photos/M30T_0001_R.JPG": "no position",
}
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "upper": str.upper,
    "lower": str.lower,
    "bom": lambda text: "\ufeff" + text,
    "decimal commas": lambda text: re.sub(r"(?<![\d.])(\d+)\.(\d+)(?![\d.])", r"\1,\2", text),
}


@pytest.fixture
def folder(shared_data):
    return shared_data / "telemetry"


@pytest.mark.parametrize("name", ANSWERS)
def test_first_position(folder, name):
    count, latitude, longitude, others = ANSWERS[name]
    result = CliRunner().invoke(main, ["telemetry", "--json", str(folder / name)])
    located = [line for line in map(json.loads, result.stdout.splitlines()) if line["latitude"] is not None]
    assert (result.exit_code, len(located)) == (0, count)
    assert (located[0]["latitude"], located[0]["longitude"]) == approx((latitude, longitude), abs=6e-7)
    assert {field: located[0][field] for field in others} == approx(others, abs=0.01)


@pytest.mark.parametrize("name", CAUSES)
def test_no_position_names_the_cause(folder, name):
    result = CliRunner().invoke(main, ["telemetry", str(folder / name)])
    assert result.exit_code == 1
    assert CAUSES[name] in result.stderr


@pytest.mark.parametrize("name", [name for name in ANSWERS if name.startswith("srt")])
def test_subtitles_saved_in_other_ways(folder, tmp_path, name):
    original = read_any(folder / name)
    for way, change in SAVED_AS.items():
        (tmp_path / "a.srt").write_bytes(change((folder / name).read_text("utf-8-sig")).encode())
        again = read_any(tmp_path / "a.srt")
        assert (list(again.poses), again.started_at) == (list(original.poses), original.started_at), way


def test_airdata_from_a_german_spreadsheet(folder, tmp_path):
    original = read_any(folder / "flightlog/airdata.csv")
    with (folder / "flightlog/airdata.csv").open() as source, (tmp_path / "a.csv").open("w") as copy:
        rows = ([cell.replace(".", ",") for cell in row] for row in csv.reader(source))
        dated = (
            [re.sub(r"^2023-12-22 (\d+:\d+):\d+", r"22.12.2023 \1", cell) for cell in row] for row in rows
        )
        csv.writer(copy, delimiter=";").writerows(dated)
    again = read_any(tmp_path / "a.csv")
    assert list(again.poses) == list(original.poses)
    assert again.started_at == approx(original.started_at, abs=0.5)


def test_subtitles_with_no_clock_find_their_place_in_the_log(folder):
    log = read_any(folder / "flightlog/airdata.csv")
    joined = read_any(folder / "srt/pairs_with_airdata.srt", folder / "flightlog/airdata.csv")
    assert joined.started_at - log.started_at == approx(228.3, abs=0.01)
    assert joined.poses.at(0)[1:7] == approx((38.7225288, -121.1688697, -1.4, 352.3, -6.7, 0), abs=1e-6)
    assert joined.poses.at(20).gps_error_m is None


def seen_at(pose, size_px, pixel):
    east_m, north_m = Camera.from_pose(pose, *size_px).pixel_to_ground(pixel)[0]
    return offset_to_position(pose.position, east_m, north_m)


def test_surveyed_point_is_within_3_m(folder):
    with (folder / "surveyed_point.csv").open() as file:
        views = [
            {key: float(value) for key, value in row.items() if key != "image"}
            for row in csv.DictReader(file)
        ]
    errors_m = []
    for view in views:
        height_m = view["cam_abs_alt_m"] - view["gcp_ellipsoid_height_ft"] * 0.3048
        angles = view["gimbal_yaw"], view["gimbal_pitch_assumed"], view["gimbal_roll"]
        pose = Pose(
            0, view["cam_lat"], view["cam_lon"], height_m, *angles, find_optics("Mavic 3E").focal_35mm
        )
        found = seen_at(pose, (5280, 3956), (view["px"], view["py"]))
        errors_m.append(distance_m(found, Position(view["gcp_lat"], view["gcp_lon"])))
    print(f"surveyed point: {min(errors_m):.2f} to {max(errors_m):.2f} m")
    assert len(errors_m) == 8
    assert max(errors_m) < 3


def test_laser_target_is_within_1_m(folder):
    pose = load_telemetry(folder / "photos/H20N_0006_R.JPG").poses.at(0)
    above = pose._replace(height_m=pose.stated_altitude_m - pose.ground_sea_level_m)
    error_m = distance_m(seen_at(above, (640, 512), (320, 256)), Position(22.5960255, 114.0066452))
    print(f"laser target: {error_m:.2f} m")
    assert error_m < 1
    assert pose.focal_35mm == approx(8 * 29, rel=0.03)


def test_wide_photo_keeps_the_sensors_width(folder):
    telemetry = load_telemetry(folder / "photos/DJI_0024.JPG")
    assert telemetry.camera_model == "FC300S"
    assert telemetry.optics.focal_35mm / SENSOR_WIDTH_35MM * 4000 == approx(3.61 / 6.17 * 4000, rel=0.02)


def test_klv_frame_centre_is_within_a_hundredth_of_the_range(folder, monkeypatch):
    # The decoder skips the slant range and the frame centre, which are the known answers here.
    monkeypatch.setattr("skysweep.footage.telemetry.klv._WANTED", range(128))
    earth, shares = Geod(ellps="WGS84"), []
    data = (folder / "klv/st0601_flight.klv").read_bytes()
    for (pose, _), body in zip(KlvDecoder().read(data, 0), KlvDecoder()._bodies(data), strict=True):
        items = dict(_items(body))
        slant_range_m = int.from_bytes(items[21]) * 5e6 / (2**32 - 1)
        north, east = (int.from_bytes(items[tag], signed=True) / (2**31 - 1) for tag in (23, 24))
        centre = Position(90 * north, 180 * east)
        above = pose._replace(height_m=pose.sea_level_m - pose.ground_sea_level_m)
        found = seen_at(above, (1280, 720), (640, 360))
        shares.append(earth.inv(*found[::-1], *centre[::-1])[2] / slant_range_m)
    within = np.mean(np.array(shares) < 0.01)
    print(f"frame centre: {within:.1%} within 1%, median {np.median(shares):.2%}, worst {max(shares):.2%}")
    assert len(shares) == 711
    assert not any(map(math.isnan, shares))
    assert within >= 0.95
