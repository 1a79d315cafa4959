import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from skysweep.cli import main
from skysweep.footage.video.reader import VideoFile
from skysweep.lab.simulate.encoder import H264Writer
from skysweep.lab.simulate.weather import CONDITIONS
from skysweep.lab.training.labels import read_labels

PICTURE = np.random.default_rng(0).integers(60, 200, (48, 64, 3), dtype=np.uint8)
LABELS = {
    "coco": {
        "annotations.json": json.dumps(
            {
                "images": [{"id": 1, "file_name": "ROOT/images/a.png"}],
                "categories": [{"id": 1, "name": "person"}],
                "annotations": [{"image_id": 1, "category_id": 1, "bbox": [16, 12, 32, 24]}],
            }
        )
    },
    "yolo": {"labels/a.txt": "0 0.5 0.5 0.5 0.5", "data.yaml": "path: ROOT\nval: images\nnames: [person]"},
    "voc": {
        "Annotations/a.xml": "<annotation><object><name>person</name><bndbox><xmin>16</xmin><ymin>12</ymin>"
        "<xmax>48</xmax><ymax>36</ymax></bndbox></object></annotation>"
    },
}


def weather(*arguments):
    return CliRunner().invoke(main, ["weather", *map(str, arguments)])


def put_picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), PICTURE)
    return path


def put_set(root, form):
    put_picture(root / "images/a.png")
    for name, text in LABELS[form].items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text.replace("ROOT", str(root)))
    return root


@pytest.mark.parametrize("form", LABELS)
def test_a_labelled_set_becomes_a_valid_set_in_every_condition(tmp_path, form):
    assert (
        weather(put_set(tmp_path / "set", form), "--out", tmp_path / "out", "--strength", 0.9).exit_code == 0
    )
    for condition in CONDITIONS:
        (picture,) = read_labels(tmp_path / "out" / condition)
        assert picture.path == tmp_path / "out" / condition / "images/a.png"
        assert (picture.boxes, picture.names) == ([(16, 12, 48, 36)], ["person"])
        assert np.abs(cv2.imread(str(picture.path)) - PICTURE.astype(int)).mean() > 10


def test_a_yolo_set_no_longer_points_at_the_clear_pictures(tmp_path):
    weather(put_set(tmp_path / "set", "yolo"), "--out", tmp_path / "out", "--condition", "fog")
    described = yaml.safe_load((tmp_path / "out/fog/data.yaml").read_text())
    assert described == {"path": str(tmp_path / "out/fog"), "val": "images", "names": ["person"]}


def test_segmentation_masks_are_labels(tmp_path):
    mask = put_picture(put_set(tmp_path / "set", "voc") / "SegmentationClass/a.png")
    weather(tmp_path / "set", "--out", tmp_path / "out", "--condition", "fog")
    assert (tmp_path / "out/fog/SegmentationClass/a.png").read_bytes() == mask.read_bytes()


def test_the_seed_decides_the_weather(tmp_path):
    picture, results = put_picture(tmp_path / "a.jpg"), []
    for seed in (1, 1, 2):
        assert weather(picture, "--out", tmp_path, "--condition", "snow", "--seed", seed).exit_code == 0
        results.append((tmp_path / "snow/a.jpg").read_bytes())
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("size_px", [(64, 48), (63, 47)])
def test_a_video_keeps_its_timestamps_and_its_srt(tmp_path, size_px):
    times_s = [0, 0.1, 0.2, 0.55, 0.6, 0.7]
    with H264Writer(tmp_path / "a.mp4", size_px, 10) as writer:
        for time_s in times_s:
            writer.write(cv2.resize(PICTURE, size_px), time_s)
    (tmp_path / "a.srt").write_text("cues")
    result = weather(tmp_path / "a.mp4", "--out", tmp_path / "out", "--condition", "dark", "--strength", 1)
    assert result.exit_code == 0
    with VideoFile(tmp_path / "out/dark/a.mp4") as video:
        times, frames = zip(*video.frames(), strict=True)
    assert times == pytest.approx(times_s, abs=1e-3)
    assert frames[0].shape[1::-1] == size_px
    assert np.mean(frames) < 0.6 * PICTURE.mean()
    assert (tmp_path / "out/dark/a.srt").read_text() == "cues"


def test_each_bad_file_gets_one_line_and_the_rest_are_done(tmp_path):
    put_picture(tmp_path / "in/z.png")
    (tmp_path / "in/empty.png").touch()
    for name in ("text.jpg", "text.mp4"):
        (tmp_path / "in" / name).write_text("not media")
    result = weather(tmp_path / "in", "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == [
        str(tmp_path / "in" / name) for name in ("empty.png", "text.jpg", "text.mp4")
    ]
    assert [file.name for file in (tmp_path / "out").glob("*/*")] == ["z.png"] * len(CONDITIONS)


@pytest.mark.parametrize(
    ("source", "out"), [("fog", "."), ("fog/a.png", "."), ("fog", "fog"), ("links", ".")]
)
def test_the_input_is_never_overwritten(tmp_path, source, out):
    picture = put_picture(tmp_path / "fog/a.png")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.png").symlink_to(picture)
    before = picture.read_bytes()
    result = weather(tmp_path / source, "--out", tmp_path / out)
    assert (result.exit_code, "overlaps" in result.stderr) == (1, True)
    assert picture.read_bytes() == before


@pytest.mark.parametrize(
    ("source", "cause"),
    [("missing", "no such file"), ("a.json", "name its folder"), (".", "no picture or video")],
)
def test_a_source_that_cannot_be_used_is_named(tmp_path, source, cause):
    (tmp_path / "a.json").write_text("{}")
    result = weather(tmp_path / source, "--out", tmp_path / "out")
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_it_needs_no_torch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from skysweep.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", code, "weather", put_picture(tmp_path / "a.png"), "--out", tmp_path],
        check=True,
    )
    assert (tmp_path / "fog_snow/a.png").is_file()
