import json
import shutil
import sys

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from skysweep import Finder, InputError
from skysweep.footage.telemetry.load import load_telemetry
from skysweep.footage.video.reader import VideoFile
from skysweep.lab.loadtest.scoring import read_truth, score
from tests.geo.test_terrain import write
from tests.support import run, write_counter_video

FIELDS = {"id", "status", "alert", "confidence", "error_m", "drones", "sightings", "first_seen", "last_seen"}


def errors(result):
    assert "Traceback" not in result.stderr
    return [line for line in result.stderr.splitlines() if "Error: " in line]


@pytest.fixture(scope="module")
def picture(search, tmp_path_factory):
    path = tmp_path_factory.mktemp("pictures") / "völlig klar.png"
    with VideoFile(search.videos[0]) as video:
        cv2.imencode(".png", list(video.frames())[15][1])[1].tofile(path)
    return path


def test_scan_finds_the_people_whatever_else_is_in_the_folder(search, tmp_path):
    cards = shutil.copytree(search.videos[0].parent, tmp_path / "cards")
    (cards / "empty.mp4").touch()
    (cards / "text.MP4").write_text("not a video")
    (cards / "._east.mp4").write_text("left by macOS")
    whole = write_counter_video(cards / "cut.mp4").read_bytes()
    (cards / "cut.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    result = run("scan", cards, tmp_path / "absent.mp4", "--out", tmp_path / "out")
    assert result.returncode == 1
    report = "\n".join(errors(result))
    for cause in (
        "empty.mp4: the file is empty",
        "text.MP4: not a video",
        "absent.mp4: no such",
        "cut.mp4: the",
    ):
        assert cause in report
    assert "._east" not in report
    incidents = json.loads((tmp_path / "out/incidents.geojson").read_text())
    assert score(incidents, search.people)[:2] == (5, 0)
    for feature in incidents["features"]:
        assert set(feature["properties"]) >= FIELDS
        assert cv2.imread(tmp_path / "out" / feature["properties"]["picture"]) is not None


def test_a_scan_with_nothing_to_read_leaves_earlier_results(tmp_path):
    (tmp_path / "incidents.geojson").write_text("earlier")
    result = run("scan", tmp_path / "absent.mp4", "--out", tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert (tmp_path / "incidents.geojson").read_text() == "earlier"


def test_scan_on_real_imagery(shared_data, tmp_path):
    assert run("scan", shared_data / "flights", "--out", tmp_path).returncode == 0
    incidents = json.loads((tmp_path / "incidents.geojson").read_text())
    result = score(incidents, *read_truth(shared_data / "flights/truth.geojson"))
    assert result.found >= 16
    assert result.false_alerts <= 4
    assert result.median_error_m < 2


def test_detect_prints_and_draws_what_the_python_api_finds(picture, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8 no")
    result = run("detect", tmp_path / "broken.jpg", picture, "--json", "--draw", tmp_path / "drawn")
    assert (result.returncode, len(errors(result))) == (1, 1)
    (line,) = map(json.loads, result.stdout.splitlines())
    assert (line["file"], set(line["weather"])) == (str(picture), {"fog", "dark", "snow"})
    people = Finder().detect(picture).people
    assert 4 <= len(people) <= 6
    assert np.allclose([each["box"] for each in line["people"]], [person.box for person in people], atol=0.1)
    assert [file.name for file in (tmp_path / "drawn").iterdir()] == ["völlig klar.jpg"]


def test_detect_gives_a_line_for_each_frame(tmp_path):
    lines = run("detect", write_counter_video(tmp_path / "a.mp4", seconds=1), "--json").stdout.splitlines()
    assert [(line["frame"], line["people"]) for line in map(json.loads, lines)] == [
        (n, []) for n in range(10)
    ]


def test_drawing_never_overwrites_the_original(tmp_path):
    cv2.imwrite(original := tmp_path / "a.jpg", np.full((90, 90, 3), 99, np.uint8))
    before = original.read_bytes()
    assert run("detect", original, "--draw", tmp_path).returncode == 0
    assert (original.read_bytes(), (tmp_path / "a.boxes.jpg").exists()) == (before, True)


def test_the_python_api_refuses_what_is_not_a_picture():
    with pytest.raises(InputError, match="uint8"):
        Finder().detect(np.zeros((9, 9), float))


def test_finding_people_loads_neither_torch_nor_ray(picture):
    code = "import sys, skysweep; skysweep.Finder().detect(sys.argv[1])"
    code += "; print({'torch', 'ray'} & set(sys.modules))"
    assert run("-c", code, picture, program=[sys.executable]).stdout == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["detect", "x.jpg", "--model", "."], "not a folder with a model"),
        (["detect", "."], "holds no"),
        (["up", "--config", "absent.yaml"], "absent.yaml: No such file"),
        (["stream", "absent.mp4", "--drone", "a"], "absent.mp4: no such file"),
        (["stream", "{video}", "--drone", " "], "--drone"),
        (["stream", "{video}", "--drone", "a", "--data-dir", "."], "not running"),
    ],
)
def test_a_mistake_gets_one_clear_line(search, tmp_path, arguments, cause):
    result = run(*(each.format(video=search.videos[0]) for each in arguments), cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert cause in result.stderr


def test_doctor_says_what_is_missing_and_how_to_get_it(tmp_path):
    environment = {
        "PATH": str(tmp_path),
        "SKYSWEEP_CACHE_DIR": str(tmp_path),
        "SKYSWEEP_DATA_DIR": str(tmp_path),
    }
    result = run("doctor", "--profile", "fleet", env=environment)
    missing = [line for line in result.stdout.splitlines() if "MISSING" in line]
    assert (result.returncode, len(missing)) == (1, 4)
    assert all("doctor --fetch" in line for line in missing)


def test_scan_takes_a_card_of_photos_and_a_terrain_file(search, tmp_path):
    """Taken from 29 m over ground that lies 17 m below the take-off point."""
    (tmp_path / "card").mkdir()
    poses = load_telemetry(search.videos[0]).poses
    with VideoFile(search.videos[0]) as video:
        for index, (time_s, image) in enumerate(list(video.frames())[::8]):
            write_photo(tmp_path / f"card/DJI_{index:04}.JPG", image, poses.at(time_s), index * 2)
    terrain = write(tmp_path / "dem.tif", centre=search.people[0], surface=lambda east_m, _: 0 * east_m + 483)
    assert run("scan", tmp_path / "card", "--out", tmp_path, "--terrain", terrain).returncode == 0
    incidents = json.loads((tmp_path / "incidents.geojson").read_text())
    result = score(incidents, search.people, within_m=2.5)
    assert (result.found, result.inside_radius) == (5, 1)
    assert incidents["features"][0]["properties"]["drones"] == ["card"]


def write_photo(path, image, pose, second):
    fields = {
        "GpsLatitude": pose.latitude,
        "GpsLongitude": pose.longitude,
        "AbsoluteAltitude": 512,
        "RelativeAltitude": 12,
        "GimbalYawDegree": pose.yaw_deg,
        "GimbalPitchDegree": pose.pitch_deg,
        "GimbalRollDegree": 0,
        "CalibratedFocalLength": 24 / 34.6 * image.shape[1],
    }
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" '
        + " ".join(f'drone-dji:{name}="{value}"' for name, value in fields.items())
        + "/></rdf:RDF></x:xmpmeta>"
    )
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:03:14 09:00:{second:02}"
    Image.fromarray(image[..., ::-1]).save(path, quality=92, xmp=xmp.encode(), exif=exif)
