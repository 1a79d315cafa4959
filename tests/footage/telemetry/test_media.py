"""Telemetry inside photos and videos, and the command."""

import json

import pytest
from click.testing import CliRunner
from PIL.ExifTags import Base
from pytest import approx

from skysweep.cli import main
from skysweep.core.errors import InputError
from skysweep.footage.telemetry.json_pose import JsonPose
from skysweep.footage.telemetry.load import load_telemetry
from skysweep.footage.telemetry.record import Telemetry
from skysweep.footage.telemetry.xmp import Xmp
from skysweep.geo.camera import Camera
from skysweep.geo.earth import distance_m
from tests.footage.telemetry import samples
from tests.footage.telemetry.samples import HOME, START, flown, named_cue, write_photo, write_video

DJI = 'd:RelativeAltitude="+40.0" d:GimbalYawDegree="30" d:GimbalPitchDegree="-70" d:GimbalRollDegree="0" '
DEWARP = 'd:DewarpData="2022-06-08;2900,2900,20,-10,-0.11,0.01,0.001,0.002,-0.02" '
DEWARP += 'd:CalibratedOpticalCenterX="2000" '
MAKERS = {
    "DJI": DJI,
    "Autel Robotics": 'Camera:Yaw="30" Camera:Pitch="20" Camera:Roll="0" Camera:AboveGroundAltitude="40"',
    "senseFly": "><Camera:Yaw>30</Camera:Yaw><Camera:Pitch>20</Camera:Pitch><Camera:Roll>0</Camera:Roll>"
    "<Camera:AboveGroundAltitude>400/10</Camera:AboveGroundAltitude>",
    "Parrot": "><p:CameraYawDegree>30</p:CameraYawDegree><p:CameraPitchDegree>-70</p:CameraPitchDegree>"
    "<p:CameraRollDegree>0</p:CameraRollDegree><Camera:AboveGroundAltitude>40</Camera:AboveGroundAltitude>",
    "Skydio": 's:RelativeAltitude="40"><s:CameraOrientationFLU s:Roll="0" s:Pitch="70" s:Yaw="5"/>'
    '<s:CameraOrientationNED rdf:parseType="Resource"><s:Roll>0</s:Roll>'
    "<s:Pitch>-70</s:Pitch><s:Yaw>30</s:Yaw>"
    "</s:CameraOrientationNED>",
}


@pytest.mark.parametrize("suffix", [".JPG", ".tif"])
@pytest.mark.parametrize("make", MAKERS)
def test_each_makers_photo(tmp_path, make, suffix):
    (pose,) = load_telemetry(write_photo(tmp_path / f"a{suffix}", MAKERS[make], make=make)).poses
    assert pose[:8] == approx((0, *HOME, 40, 30, -70, 0, 24), abs=0.02)
    assert (pose.stated_altitude_m if make in ("DJI", "Autel Robotics") else pose.sea_level_m) == 700


def test_lenses(tmp_path):
    def optics(xmp="", **options):
        return load_telemetry(write_photo(tmp_path / "a.jpg", xmp, **options)).optics

    assert optics(size=(360, 240)).focal_35mm / 34.6 * 360 == approx(240)
    assert optics(tags={Base.DigitalZoomRatio: 2.0}).focal_35mm == approx(48, abs=0.05)
    raw = optics(DEWARP + 'd:DewarpFlag="0"')  # A tenth of the size that was calibrated.
    assert raw.focal_35mm == approx(2900 / 4000 * 34.6)
    assert (raw.distortion, raw.centre_offset) == ((-0.11, 0.01, 0.001, 0.002, -0.02), (0.005, -0.0025))
    assert not any(optics(DEWARP + 'd:DewarpFlag="1"').distortion)
    assert optics('d:CalibratedFocalLength="2900"').focal_35mm == approx(24, abs=0.05)


def test_a_turned_photo_shows_the_same_ground(tmp_path):
    def ground(orientation, size_px, pixel):
        photo = load_telemetry(write_photo(tmp_path / "a.jpg", DJI + DEWARP, orientation=orientation))
        return Camera.from_pose(photo.poses.at(0), *size_px, photo.optics).pixel_to_ground(pixel)[0]

    stored = ground(1, (400, 300), (50, 20))
    assert ground(6, (300, 400), (280, 50)) == approx(stored, abs=0.01)
    assert ground(8, (300, 400), (20, 350)) == approx(stored, abs=0.01)


def test_rtk_and_the_photos_zone(tmp_path):
    xmp = 'd:RtkFlag="50" d:RtkStdLon="0.01" d:AbsoluteAltitude="+680" '
    xmp += 'xmp:CreateDate="2024-03-17T11:30:00+02:00"'
    photo = load_telemetry(write_photo(tmp_path / "a.jpg", xmp))
    assert (photo.poses.at(0).ellipsoid_m, photo.poses.at(0).gps_error_m) == (680, 0.1)
    assert photo.started_at == START.timestamp()
    assert photo.notes == ["no camera yaw", "no camera pitch"]


def test_xmp_entities_are_never_expanded():
    assert Xmp(b"<a>7</a>").number("a") == 7
    assert Xmp(b'<!DOCTYPE a [<!ENTITY e "7">]><a>&e;</a>').number("a") is None


def test_klv_in_a_transport_stream_is_timed_from_the_first_frame(tmp_path):
    def packet(time_s):
        return samples.klv_packet(samples.klv_items(time_s, flown(time_s)[0]))

    telemetry = load_telemetry(write_video(tmp_path / "a.ts", 4, klv=packet))
    assert [pose.time_s for pose in telemetry.poses] == approx([n / 5 for n in range(20)], abs=1e-3)
    assert distance_m(telemetry.poses.at(3).position, flown(3)[0]) < 0.05
    assert telemetry.started_at == approx(START.timestamp(), abs=1e-3)


def test_subtitles_inside_the_video(tmp_path):
    video = samples.embed_subtitles(
        tmp_path / "a.mp4", [f"GPS (-121.2500, 46.5000, 18), H {n}.50m" for n in range(3)]
    )
    assert [pose[:4] for pose in load_telemetry(video).poses] == [(n, *HOME, n + 0.5) for n in range(3)]
    captions = load_telemetry(samples.embed_subtitles(video, ["Hello"]))
    assert not captions.poses
    assert "no cue has a position" in captions.notes[0]


def test_none_is_empty_and_unreadable_is_an_error(tmp_path):
    telemetry = load_telemetry(write_video(tmp_path / "a.mp4"))
    assert (len(telemetry.poses), telemetry.started_at, telemetry.optics) == (0, None, Telemetry().optics)
    (tmp_path / "a.srt").write_text("junk")
    with pytest.raises(InputError, match=r"a\.srt: no cue"):
        load_telemetry(tmp_path / "a.mp4")


def test_the_command(tmp_path):
    (tmp_path / "a.srt").write_text(samples.srt([named_cue((0, 0), 1, START), named_cue(HOME, 2)]))
    printed = CliRunner().invoke(main, ["telemetry", str(tmp_path / "a.srt"), "--json"]).stdout.splitlines()
    assert [json.loads(line)["latitude"] for line in printed] == [None, 46.5]
    assert json.loads(printed[1])["time"].startswith("2024-03-17T09:30:01.000")
    assert JsonPose.model_validate_json(printed[1]).to_pose(0)[1:4] == (*HOME, 2)
    summary = CliRunner().invoke(main, ["telemetry", str(tmp_path / "a.srt")]).stdout
    assert all(
        part in summary for part in ("46.5000000, -121.2500000", "no camera pitch", "no position in 1 of 2")
    )
    for name in ("gone.srt", "gone.mp4", "gone/a.jpg", "."):
        result = CliRunner().invoke(main, ["telemetry", str(tmp_path / name)])
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
