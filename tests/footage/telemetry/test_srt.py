from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from skysweep.core.errors import InputError
from skysweep.footage.telemetry import record
from skysweep.footage.telemetry.formats.srt import find_srt, parse_srt, read_srt
from skysweep.geo.earth import distance_m, offset_to_position
from tests.footage.telemetry.samples import HOME, START, named_cue, srt


def parse(text, block=2**20):
    data = text.encode()
    return parse_srt((data[at : at + block] for at in range(0, len(data), block)), "a.srt")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "[focal_len : 280] [dzoom_ratio: 20000, delta:0] "
            "[latitude : 12.5] [longtitude : -45.25] [altitude: 9.5]",
            {"focal_35mm": 56, "stated_altitude_m": 9.5, "height_m": None},
        ),
        (
            "[focal_len: 161.00] [latitude: 12.5] [longitude: -45.25] [rel_alt: 7.0 abs_alt: 90.0] "
            "[drone_yaw: 5.0 drone_pitch: 1.0] [gb_yaw: -20.0 gb_pitch: -30.0 gb_roll: 180.0]",
            {"focal_35mm": 161, "height_m": 7, "yaw_deg": -20, "roll_deg": 180, "aircraft_yaw_deg": 5},
        ),
        (
            "HOME(-45.2400,12.4900) 2017.8.5 14:11:51\nGPS(-45.2500,12.5000,16) Hb:1.9 Hs:1.7",
            {"height_m": 1.9, "takeoff_latitude": 12.49, "takeoff_longitude": -45.24, "gps_error_m": 4.1},
        ),
        (
            "[latitude: 12.5] [longtitude: -45.25] [Drone: Yaw:-62.1, Pitch:2.7, Roll:1.6]",
            {"aircraft_yaw_deg": -62.1, "yaw_deg": None},
        ),
        ("GPS(12.500000,-45.250000,30.0M) BAROMETER:8.4M", {"height_m": 8.4, "stated_altitude_m": 30}),
        ("GPS(12.500000,-45.250000,69.800) BAROMETER(91.2) H=1.5m", {"height_m": 1.5, "gps_error_m": None}),
        (
            "F/2.8, SS 100, DZOOM 2.000, "
            "RTK (-45.250000, 12.500000, 21), D 3.1m, H 100.0ft, H.S 2.0m/s, V.S 1.0m/s",
            {"height_m": 30.48, "zoom": 2, "focal_35mm": None},
        ),
        (
            "HOME(W: 45.240000, N: 12.490000) 2021-03-19 18:35:16\nGPS(W: 45.250000, N: 12.500000, 174m)\n"
            "F.PRY (0.5°, -1.1°, 67.0°), G.PRY (-12.0°, 0.5°, 68.0°)",
            {
                "pitch_deg": -12,
                "roll_deg": 0.5,
                "yaw_deg": 68,
                "aircraft_yaw_deg": 67,
                "takeoff_longitude": -45.24,
            },
        ),
    ],
)
def test_dialects(body, expected):
    (pose,) = parse(srt([body])).poses
    assert pose.position == (12.5, -45.25)
    assert {name: getattr(pose, name) for name in expected} == approx(expected)


def test_a_latitude_beyond_the_pole_settles_the_order():
    assert parse(srt(["GPS(-121.2500,46.5000,0.0M)"])).poses.at(0).position == HOME
    assert parse(srt(["GPS(46.5000,-121.2500,17)"])).poses.at(0).position == HOME


def test_zoom_is_not_counted_twice():
    cues = [
        f"[focal_len: {24 * zoom:.2f}] [dzoom_ratio: {zoom:.2f}] [latitude: 1.5] [longitude: 2.5]"
        for zoom in (1, 2, 3)
    ]
    assert [pose.focal_35mm for pose in parse(srt(cues)).poses] == [24, 48, 72]


@given(
    st.floats(-85, 85),
    st.floats(1, 179.9),
    st.sampled_from([1, -1]),
    st.floats(-400, 4000),
    st.integers(1, 300),
)
def test_values_survive_however_the_text_is_cut_into_blocks(latitude, longitude, side, height_m, block):
    cues = [named_cue((latitude, side * longitude), height_m, START + timedelta(seconds=n)) for n in range(3)]
    telemetry = parse(srt(cues), block)
    assert [pose.time_s for pose in telemetry.poses] == [0, 1, 2]
    assert telemetry.poses.at(2)[1:4] == (round(latitude, 6), round(side * longitude, 6), round(height_m, 3))
    assert telemetry.started_at == START.timestamp()


def test_a_file_cut_off_anywhere_gives_no_wrong_value():
    text = srt([named_cue((46.512345, -121.254321), 123.456, extra="[gb_yaw: -123.4 gb_pitch: -45.6]")] * 2)
    whole = parse(text).poses.at(0)
    for end in range(len(text) // 2, len(text)):
        for pose in parse(text[:end]).poses:
            assert all(value in (None, true) for value, true in zip(pose[1:], whole[1:], strict=True)), end


def test_a_fix_repeated_in_flight_is_spread_but_a_hover_is_not():
    fixes = [offset_to_position(HOME, 10 * min(n // 10, 3) + 10 * (n >= 80), 0) for n in range(90)]
    poses = parse(srt([named_cue(each, 50) for each in fixes], step_s=0.1)).poses
    assert [distance_m(HOME, poses.at(time_s).position) for time_s in (1.55, 6)] == approx(
        [15.5, 30], abs=0.1
    )


@pytest.mark.parametrize("wrong", [range(1), range(20, 23), range(39, 40)])
def test_jumps_lose_their_position_even_at_the_start(wrong):
    telemetry = parse(
        srt([named_cue(offset_to_position(HOME, n, 9000 * (n in wrong)), 50) for n in range(40)])
    )
    assert [n for n, pose in enumerate(telemetry.poses) if pose.position is None] == list(wrong)
    assert "impossible jumps" in telemetry.notes[0]


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no satellite fix"):
        parse(srt([named_cue((0, 0), 5), "GPS(N/A,N/A,3)"]))
    with pytest.raises(InputError, match="no cue, such as"):
        parse("Dear diary")
    with pytest.raises(InputError, match="no cue in it"):
        parse("x" * 2**22)
    monkeypatch.setattr(record, "MAX_BYTES", 10)
    (tmp_path / "A.srt").write_text(srt([named_cue(HOME, 5)]))
    with pytest.raises(InputError, match="larger than"):
        read_srt(find_srt(tmp_path / "a.MP4"))
