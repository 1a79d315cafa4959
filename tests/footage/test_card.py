import struct
import zlib

import cv2
import numpy as np
import pytest

from skysweep.core.errors import InputError
from skysweep.footage.card import read_card
from skysweep.footage.video.files import decode_picture, encode_jpeg, read_picture
from skysweep.footage.video.reader import VideoFile

JPEG = encode_jpeg(np.zeros((16, 16, 3), np.uint8))


def jpeg_claiming(side_px):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">HH", side_px, side_px) + JPEG[at + 4 :]


def png_claiming(side_px):
    png = cv2.imencode(".png", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
    header = b"IHDR" + struct.pack(">II", side_px, side_px) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (jpeg_claiming(30_000), "over the limit of 210 megapixels"),
        (png_claiming(15_000), "over the limit of 210 megapixels"),
        (jpeg_claiming(14_000), "too short for its 14000 × 14000 pixels"),
    ],
    ids=["jpeg", "png", "jpeg within the limit"],
)
def test_a_picture_that_claims_too_many_pixels_is_refused_from_its_header(content, cause, monkeypatch):
    monkeypatch.setattr(cv2, "imdecode", lambda *_: pytest.fail("it was decoded"))
    with pytest.raises(InputError, match=cause):
        decode_picture(content, "bomb")


def test_such_a_picture_is_refused_as_a_video_too(tmp_path):
    (tmp_path / "bomb.mp4").write_bytes(jpeg_claiming(15_000))
    with pytest.raises(InputError), VideoFile(tmp_path / "bomb.mp4") as video:
        next(video.frames())


def test_the_largest_real_cameras_are_within_the_limit(tmp_path):
    cv2.imwrite(tmp_path / "large.jpg", np.zeros((12240, 16320), np.uint8))
    assert list(read_card([tmp_path]).lengths_s) == [tmp_path / "large.jpg"]


def test_a_card_is_sorted_into_what_is_analysed_and_what_is_listed(tmp_path):
    (card := tmp_path / "card").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (card / "linked").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(card)
    for path in card / "A.JPG", elsewhere / "B.jpg":
        path.write_bytes(JPEG)
    for name in "A.DNG", "C.DNG", "D.insv", "A.SRT", "._A.JPG":
        (card / name).write_bytes(b"something")
    found = read_card([card])
    assert [read_picture(path).shape for path in found.lengths_s] == [(16, 16, 3)] * 2
    assert {each.path.name: each.has_twin for each in found.unread} == {
        "A.DNG": True,
        "C.DNG": False,
        "D.insv": False,
    }


def test_the_reported_mixed_card(shared_data):
    found = read_card([shared_data / "reports/mixed_card"])
    assert [path.name for path in found.lengths_s] == ["DJI_0001.JPG", "flight.mpeg"]
    assert [each.path.name for each in found.unread] == ["DJI_0002.DNG"]
