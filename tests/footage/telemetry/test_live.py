"""The decoders that live links use."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from pytest import approx
from scipy.spatial.transform import Rotation

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.cameras import find_optics
from skysweep.footage.telemetry.dji_cloud import pose_from_osd
from skysweep.footage.telemetry.json_pose import JsonPose
from skysweep.footage.telemetry.klv import KlvDecoder
from skysweep.footage.telemetry.mavlink import MavlinkDecoder
from skysweep.footage.telemetry.plausible import JumpFilter
from skysweep.geo.attitude import compose
from skysweep.geo.earth import offset_to_position, wrap_deg
from skysweep.geo.pose import Pose, PoseTrack
from tests.footage.telemetry.samples import HOME, klv_items, klv_packet, mav, mav_position

angles = st.tuples(st.floats(-180, 180), st.sampled_from([-90, 0]) | st.floats(-90, 90), st.floats(-180, 180))


def rotation(yaw_pitch_roll):
    return Rotation.from_euler("ZYX", yaw_pitch_roll, degrees=True)


def quaternion(*yaw_pitch_roll):
    return np.roll(rotation(yaw_pitch_roll).as_quat(), 1).tolist()


def in_pieces(decoder, data, size):
    return [pose for at in range(0, len(data), size) for pose in decoder.feed(data[at : at + size], 7.0)]


@given(angles, angles)
def test_angles_compose_as_scipy_has_it(aircraft, relative):
    assert (
        rotation(compose(aircraft, relative)).inv() * rotation(aircraft) * rotation(relative)
    ).magnitude() < 1e-3


def test_a_gimbal_flip_does_not_spin_the_picture():
    pose = PoseTrack([Pose(0, 1, 1, 50, 10, -90, 0), Pose(1, 1, 1, 50, -170, -90, 180)]).at(0.5)
    assert wrap_deg(pose.yaw_deg + pose.roll_deg) == approx(10)


def test_klv_angles_are_relative_to_the_aircraft():
    # Banked 20° to the right, a sensor that looks 45° below the right wing looks 65° down.
    (pose,) = KlvDecoder().feed(klv_packet(klv_items(aircraft=(90, 0, 20), sensor=(90, -45, 0))), 7.0)
    assert pose[:3] == approx((7, *HOME))
    assert (abs(pose.yaw_deg), pose.pitch_deg, pose.roll_deg, pose.focal_35mm) == approx(
        (180, -65, 0, 29.96), abs=0.01
    )
    assert (pose.height_m, pose.sea_level_m, pose.ground_sea_level_m) == approx((None, 1500, 1400), abs=0.2)


@given(st.integers(1, 200), st.sampled_from([0, 5]))
def test_klv_in_any_pieces_among_damage(size, lost):
    good = klv_packet(klv_items())[lost:]
    decoder = KlvDecoder()
    data = b"noise" + good + good[:40] + b"?" + good[41:] + good[:30] + good + good
    assert len(in_pieces(decoder, data, size)) == 3
    assert decoder.rejected == 2


def test_klv_items_that_are_left_out_hold_for_a_while():
    decoder = KlvDecoder()
    brief = [{tag: klv_items(time_s)[tag] for tag in (2, 13, 14)} for time_s in (0.5, 40)]
    first, second = decoder.feed(klv_packet(klv_items()) + klv_packet(brief[0]), 7.0)
    assert second == first._replace(time_s=7.5)
    assert decoder.feed(klv_packet(brief[1]), 47.0)[0].yaw_deg is None
    assert decoder.feed(klv_packet(klv_items(41) | {13: b"\x80\0\0\0"}), 48.0)[0].position is None


@pytest.mark.parametrize(
    "gimbal",
    [
        mav("mount_status", pointing_a=-6000, pointing_c=3000, version=1),
        mav("mount_orientation", pitch=-60, yaw=30, yaw_absolute=math.nan),
        mav("mount_orientation", pitch=-60, yaw=30),
        mav("mount_orientation", pitch=-60, yaw=5, yaw_absolute=120),
        mav("gimbal_device_attitude_status", component=154, q=quaternion(30, -60, 0)),
        mav("gimbal_device_attitude_status", flags=16 | 32, q=quaternion(30, -60, 0)),
        mav("gimbal_device_attitude_status", flags=16, q=quaternion(120, -60, 0)),
        mav("gimbal_device_attitude_status", flags=64, q=quaternion(120, -60, 0)),
        mav("camera_fov_status", component=100, q=quaternion(120, -60, 0)),
    ],
    ids=range(9),
)
def test_mavlink_gimbal_protocols(gimbal):
    decoder = MavlinkDecoder()
    attitudes = mav("attitude", yaw=math.pi / 2, pitch=-0.2) + mav("attitude", component=154, yaw=2)
    (pose,) = decoder.feed(attitudes + gimbal + mav_position(), 7.0)
    assert pose[:7] == approx((7, *HOME, 40, 120, -60, 0), abs=1e-3)
    assert decoder.feed(mav_position(), 11.0)[0].pitch_deg is None


def test_mavlink_heights_home_lens_and_fix():
    decoder = MavlinkDecoder()
    data = mav("gps_raw_int", fix_type=6, alt=530_000, alt_ellipsoid=510_000, h_acc=20)
    data += mav("home_position", latitude=464_000_000, longitude=-1_212_000_000)
    data += mav("camera_information", component=100, focal_length=6, sensor_size_h=6)
    (pose,) = decoder.feed(data + mav_position() + mav_position((1, 1), system=2), 0)
    assert (pose.sea_level_m, pose.ellipsoid_m, pose.gps_error_m, pose.focal_35mm) == (540, 520, 0.1, 34.6)
    assert (pose.takeoff_latitude, pose.takeoff_longitude, pose.aircraft_yaw_deg) == (46.4, -121.2, 90)
    (pose,) = decoder.feed(
        mav("camera_fov_status", hfov=90) + mav("gps_raw_int", fix_type=1) + mav_position(), 1
    )
    assert (pose.position, pose.focal_35mm) == (None, approx(17.3))


@given(st.integers(1, 120), st.booleans())
def test_mavlink_in_any_pieces_among_damage(size, signed):
    good = mav_position(signed=signed)
    data = b"\xfd\xff" + good + good[:15] + b"?" + good[16:] + good[:20] + good + mav_position(version=1)
    assert [pose.position for pose in in_pieces(MavlinkDecoder(), data, size)] == [HOME] * 3


def osd(**changes):
    gimbal = {"gimbal_pitch": -45, "gimbal_roll": 0, "gimbal_yaw": 117.8, "measure_target_error_state": 3}
    data = {"latitude": 46.5, "longitude": -121.25, "height": 540.0, "elevation": 40, "attitude_head": 10}
    camera = {"payload_index": "53-0-0", "zoom_factor": 5, "ir_zoom_factor": 2}
    return json.dumps({"data": data | {"53-0-0": gimbal, "cameras": [camera]} | changes}).encode()


def test_dji_cloud():
    expected = Pose(7, *HOME, 40, 117.8, -45, 0, 24, stated_altitude_m=540, aircraft_yaw_deg=10)
    assert pose_from_osd(osd(), 7) == expected
    assert [pose_from_osd(osd(), 7, lens).focal_35mm for lens in ("zoom", "thermal")] == [120, 41]
    pose = pose_from_osd(osd(position_state={"is_fixed": 2, "rtk_number": 30, "quality": 10}), 7)
    assert (pose.ellipsoid_m, pose.stated_altitude_m, pose.gps_error_m) == (540, None, 0.1)
    assert pose_from_osd(osd(latitude=0, longitude=0), 7).position is None
    controller = b'{"data": {"latitude": 46.5, "longitude": -121.25, "height": 500, "capacity_percent": 80}}'
    assert [pose_from_osd(each, 7) for each in (controller, b"[" * 9999, b"\xff", b"[]")] == [None] * 4


def test_json_poses():
    assert JsonPose.model_fields.keys() - {"time", "video_time_s"} == set(Pose._fields[1:])
    assert JsonPose(latitude=0, longitude=0, height_m=5).to_pose(7) == Pose(7, height_m=5)
    assert JsonPose(latitude=1, longitude=2, time="1970-01-01T01:00:09+01:00").to_pose(7) == Pose(9, 1, 2)
    for wrong in ({"latitude": 91}, {"pitch": -90}, {"yaw_deg": math.nan}, {"time": "2024-01-01T10:00:00"}):
        with pytest.raises(ValidationError):
            JsonPose(**{"latitude": 1, "longitude": 2} | wrong)


def test_a_jump_is_refused_until_it_lasts():
    jumps = JumpFilter()
    north_m = [0, 20, 9000, 60, 80] + [9000] * 8
    kept = [jumps.update(Pose(n, *offset_to_position(HOME, 0, each), 50)) for n, each in enumerate(north_m)]
    assert [n for n, pose in enumerate(kept) if pose.position is None] == [2, 5, 6, 7, 8, 9]
    assert all(pose.height_m == 50 for pose in kept)


def test_camera_names():
    assert find_optics("mini4pro") == find_optics(" DJI Mini 4 PRO") == find_optics("FC8482")
    assert find_optics("m30t thermal").focal_35mm == 41
    with pytest.raises(InputError, match=r"unknown camera 'Kite'.*DJI Mini 4 Pro"):
        find_optics("Kite")
