"""A telemetry format is one file."""

import subprocess
import sys

import pytest
from click.testing import CliRunner
from pytest import approx

from skysweep.cli import main
from skysweep.core.errors import InputError
from skysweep.footage.card import read_card
from skysweep.footage.telemetry import formats
from skysweep.footage.telemetry.csv_log import csv_format
from skysweep.footage.telemetry.load import load_telemetry, read_any
from skysweep.footage.telemetry.spreadsheet import LENGTH, PLAIN, TIME
from tests.footage.telemetry.samples import START, airdata, airdata_rows, klv_items, klv_packet, tlog
from tests.footage.telemetry.test_logs import assert_flown, cues, saved

KITE = """
from skysweep.footage.telemetry.csv_log import csv_format
from skysweep.footage.telemetry.spreadsheet import LENGTH, PLAIN, TIME

FORMAT = csv_format(
    "Kite",
    {
        "elapsed(ms)": ("time_s", TIME),
        "when": ("clock", PLAIN),
        "gps_lat": ("latitude", PLAIN),
        "gps_lon": ("longitude", PLAIN),
        "up(ft)": ("height_m", LENGTH),
        "pan": ("yaw_deg", PLAIN),
        "tilt": ("pitch_deg", PLAIN),
    },
)
"""
BALLOON = """
from skysweep.footage.telemetry.record import Telemetry, TelemetryFormat

FORMAT = TelemetryFormat(
    "a balloon's log",
    (".bin", ".balloon"),
    lambda start: start.startswith(b"UP"),
    lambda path: Telemetry(source="balloon"),
)
"""


@pytest.fixture
def add_format(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("formats")
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(folder)])

    def add(name, source):
        (folder / f"{name}.py").write_text(source)
        formats.all_formats.cache_clear()

    yield add
    formats.all_formats.cache_clear()
    for file in folder.glob("*.py"):
        sys.modules.pop(f"{formats.__name__}.{file.stem}", None)


def kite_log(rate=10):
    rows = [";".join(row[:5] + row[9:11]).replace(".", ",") for row in airdata_rows(rate=rate)][1:]
    return "\n".join(["Flight 7", "Elapsed [ms];When;GPS_lat;GPS_lon;Up (feet);Pan;Tilt", *rows])


def test_two_csv_formats_stand_side_by_side(add_format, tmp_path):
    add_format("kite", KITE)
    assert read_any(saved(tmp_path, "a.txt", airdata(seconds=5))).source == "Airdata CSV"
    log = read_any(saved(tmp_path, "flight.csv", kite_log()))
    assert (log.source, log.started_at) == ("Kite CSV", START.timestamp())
    assert_flown(log.poses.at(31.43), 31.43)
    with pytest.raises(InputError, match=r"not an Airdata \.csv or a Kite \.csv"):
        read_any(saved(tmp_path, "crew.csv", "name,radio\n"))
    saved(tmp_path, "a.SRT", cues(37.3))
    assert load_telemetry(tmp_path / "a.mp4").source == "SRT and Kite CSV"
    for command in "telemetry", "import", "stream":
        assert "a Kite .csv" in " ".join(CliRunner().invoke(main, [command, "--help"]).output.split())


def test_a_csv_log_may_be_timed_by_its_clock_alone(add_format, tmp_path):
    add_format("kite", KITE.replace('"elapsed(ms)": ("time_s", TIME),', ""))
    log = read_any(saved(tmp_path, "a.csv", kite_log(rate=1)))
    assert log.started_at == approx(START.timestamp(), abs=1e-3)
    assert_flown(log.poses.at(40), 40)
    with pytest.raises(InputError, match=r"'03/04/2024.* is ambiguous"):
        read_any(saved(tmp_path, "a.csv", kite_log(rate=1).replace("2024-03-17", "03/04/2024")))


def test_a_file_that_fits_two_formats_equally_is_refused(add_format, tmp_path):
    add_format("kite", KITE)
    add_format("glider", KITE.replace("Kite", "Glider"))
    with pytest.raises(InputError, match=r"could be a Glider \.csv or a Kite \.csv"):
        read_any(saved(tmp_path, "a.csv", kite_log(rate=1)))


def test_a_mistyped_field_is_refused():
    with pytest.raises(ValueError, match="lattitude"):
        csv_format("Kite", {"t": ("time_s", PLAIN), "a": ("lattitude", PLAIN), "b": ("longitude", PLAIN)})


@pytest.mark.parametrize("heading, units", [("up (ft)", PLAIN), ("up", LENGTH), ("up (yards)", LENGTH)])
def test_a_heading_that_its_units_could_never_match_is_refused(heading, units):
    required = {"t(s)": ("time_s", TIME), "lat": ("latitude", PLAIN), "lon": ("longitude", PLAIN)}
    with pytest.raises(ValueError, match="has none of its units"):
        csv_format("Kite", required | {heading: ("height_m", units)})


def test_a_new_suffix_is_read_and_listed_and_is_not_footage(add_format, tmp_path):
    add_format("balloon", BALLOON)
    assert read_any(saved(tmp_path, "a.bin", b"UP")).source == "balloon"
    assert read_any(saved(tmp_path, "b.bin", klv_packet(klv_items()))).source == "KLV"
    assert read_any(saved(tmp_path, "a.balloon", b"UP")).source == "balloon"
    with pytest.raises(InputError, match=r"ending in \.srt, \.balloon, \.bin"):
        read_any(saved(tmp_path, "a.other", b"UP"))
    assert [each.path.name for each in read_card([tmp_path]).unread] == ["a.other"]


def test_each_format_recognises_its_own_content_alone():
    samples = [cues(0).encode(), airdata(seconds=1).encode(), tlog(), klv_packet(klv_items())]
    titles = [[each.title for each in formats.all_formats() if each.recognise(data)] for data in samples]
    assert titles == [["an SRT file"], ["an Airdata .csv"], ["a MAVLink .tlog"], ["a .klv file"]]


def test_finding_the_formats_imports_neither_pymavlink_nor_ffmpeg():
    code = "import sys, skysweep.footage.telemetry.load as load; load.all_formats()"
    code += "; assert not {'av', 'pymavlink'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
