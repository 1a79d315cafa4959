import json

import numpy as np
import PIL.Image
import pytest

from skysweep.core.errors import InputError
from skysweep.lab.training.labels import read_labels
from tests.lab.training.sets import draw_set, write_coco, write_voc, write_yolo


@pytest.mark.parametrize("as_windows_saves", [False, True])
@pytest.mark.parametrize("write", [write_coco, write_yolo, write_voc])
def test_every_form_gives_the_same_boxes(tmp_path, write, as_windows_saves):
    labels = draw_set(tmp_path)
    write(tmp_path, labels)
    for path in tmp_path.rglob("*.*"):
        if as_windows_saves and path.suffix != ".png":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    pictures = read_labels(tmp_path)
    assert [picture.path.name for picture in pictures] == list(labels)
    for picture, rows in zip(pictures, labels.values(), strict=True):
        assert picture.names == [row[0] for row in rows]
        np.testing.assert_allclose(picture.boxes, [row[1:] for row in rows])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0.1", "expected 5 numbers"),
        ("0 0,5 0,5 0,1 0,1", "expected 5 numbers"),
        ("0 nan 0.5 0.1 0.1", "expected 5 numbers"),
        ("7 0.5 0.5 0.1 0.1", "class 7"),
        ("0 80 64 10 10", "from 0 to 1"),
    ],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, cause):
    write_yolo(tmp_path, draw_set(tmp_path))
    (tmp_path / "labels/1.txt").write_text(f"0 0.5 0.5 0.1 0.1\n\n{line}\n")
    with pytest.raises(InputError, match=rf"1\.txt, line 3: .*{cause}"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"), [("<xmax>", "<xmax>x"), ("<xmax>", "<xmax>-"), ("</name>", "</nam>")]
)
def test_a_bad_voc_line_is_named(tmp_path, old, new):
    write_voc(tmp_path, draw_set(tmp_path))
    path = tmp_path / "Annotations/0.xml"
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines[:2], lines[2].replace(old, new), *lines[3:]]))
    with pytest.raises(InputError, match=r"0\.xml, line 3: "):
        read_labels(tmp_path)


@pytest.mark.parametrize("change", [{"bbox": [1, 2, 3]}, {"bbox": [1, 2, -3, 4]}, {"image_id": 99}])
def test_a_bad_coco_annotation_is_named(tmp_path, change):
    write_coco(tmp_path, draw_set(tmp_path))
    path = tmp_path / "annotations.json"
    coco = json.loads(path.read_text())
    coco["annotations"][2] |= change
    path.write_text(json.dumps(coco).replace('{"image_id"', '\n{"image_id"'))
    with pytest.raises(InputError, match=r"annotations\.json, line 4, annotation 3: "):
        read_labels(tmp_path)


def test_a_missing_picture_and_missing_labels_are_named(tmp_path):
    labels = draw_set(tmp_path)
    with pytest.raises(InputError, match="no COCO"):
        read_labels(tmp_path)
    write_coco(tmp_path, labels)
    (tmp_path / "images/2.png").unlink()
    with pytest.raises(InputError, match=r"2\.png is missing"):
        read_labels(tmp_path)


def test_a_yolo_split_finds_its_labels_and_follows_exif_orientation(tmp_path):
    for kind in ("images", "labels"):
        (tmp_path / kind / "val").mkdir(parents=True)
    exif = PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.new("RGB", (200, 100)).save(tmp_path / "images/val/a.jpg", exif=exif)
    PIL.Image.new("RGB", (200, 100)).save(tmp_path / "images/val/empty.jpg")
    (tmp_path / "labels/val/a.txt").write_text("1 0.5 0.5 0.5 0.5")
    (tmp_path / "data.yaml").write_text("names:\n  0: dog\n  1: person\n")
    turned, empty = read_labels(tmp_path / "images/val")
    assert (turned.names, turned.boxes, empty.boxes) == (["person"], [(25, 50, 75, 150)], [])
