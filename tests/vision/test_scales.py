import cv2
import numpy as np
import pytest

from skysweep.vision.boxes import longer_sides, overlaps
from skysweep.vision.scales import StreamScales, analyse_at, fuse_scales, search_scales
from skysweep.vision.types import Analysis, Detections, Weather


def detections(boxes, score=0.9):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return Detections(boxes, np.full(len(boxes), score, np.float32), np.zeros(len(boxes), np.int32))


class WhiteFinder:
    """Finds white rectangles of the sizes that the detector knows, and notes what it was shown."""

    def __init__(self):
        self.shapes = []

    def analyse(self, image, previous=None):
        self.shapes.append(image.shape[:2])
        outlines, _ = cv2.findContours(image[..., 0] // 128, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        found = detections([(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, outlines)])
        sizes = longer_sides(found.boxes)
        return Analysis(Weather(0, 0, 0, 0), detections(found.boxes[(sizes >= 12) & (sizes <= 110)]))


def picture(width, height, boxes):
    image = np.zeros((height, width, 3), np.uint8)
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = 255
    return image


def assert_found(analysis, boxes):
    found = analysis.detections
    matches = overlaps(found.boxes, np.array(boxes, np.float32)) > 0.7
    assert len(found.boxes) == len(boxes) and matches.any(axis=0).all()


@pytest.mark.parametrize("scale", [0.37, 0.5, 1.0, 1.3])
def test_boxes_come_back_in_the_originals_pixels(scale):
    boxes = [(700, 400, 740, 480)]
    assert_found(analyse_at(WhiteFinder(), picture(801, 503, boxes), scale), boxes)


def test_a_huge_picture_goes_in_bounded_tiles_with_no_loss_or_twin_at_the_seams():
    boxes = [(x, x * 3 // 4, x + 20, x * 3 // 4 + 40) for x in range(5, 7900, 57)]
    finder = WhiteFinder()
    assert_found(analyse_at(finder, picture(8000, 6000, boxes), 1.0), boxes)
    assert max(map(max, finder.shapes)) <= 2048


def test_a_search_finds_every_size_once():
    boxes = [(20, 20, 26, 34), (100, 50, 120, 95), (300, 100, 380, 300), (600, 50, 850, 650)]
    analysis = search_scales(WhiteFinder(), picture(1280, 720, boxes))
    assert_found(analysis, boxes)
    assert analysis.detections.scores.min() > 0.5


@pytest.mark.parametrize(("width", "height"), [(1, 1), (100, 100), (3, 5000)])
def test_a_search_takes_any_shape(width, height):
    assert not len(search_scales(WhiteFinder(), picture(width, height, [])).detections.scores)


def test_what_shows_at_one_scale_only_ranks_lower():
    steady, fleeting = (0, 0, 20, 45), (100, 0, 120, 45)
    fused = fuse_scales({1.6: detections([steady]), 1.0: detections([steady, fleeting])})
    np.testing.assert_allclose(fused.boxes, [steady, fleeting], atol=1e-3)
    np.testing.assert_allclose(fused.scores, [0.9, 0.45], atol=1e-3)


def test_a_stream_is_cheaper_than_searching_yet_picks_up_and_follows_someone_tiny():
    finder, searcher, tiny = WhiteFinder(), WhiteFinder(), [(900, 500, 906, 511)]
    stream, empty = StreamScales(finder), picture(1920, 1080, [])
    for _ in range(9):
        stream.update(empty)
    search_scales(searcher, empty)
    assert np.prod(finder.shapes, axis=1).sum() < 0.4 * 9 * np.prod(searcher.shapes, axis=1).sum()
    seen = [len(stream.update(picture(1920, 1080, tiny)).detections.scores) for _ in range(12)]
    assert seen[7:] == [1] * 5
