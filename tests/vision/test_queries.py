from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.vision.detectors.detr import TiledQueries, tile_spans
from skysweep.vision.queries import fog_density

TILE_PX = 128


def bright_spots(tiles):
    """A network that boxes whatever is white in each tile, in up to eight queries."""
    logits, boxes = np.full((len(tiles), 8, 1), -9, np.float32), np.zeros((len(tiles), 8, 4), np.float32)
    for index, tile in enumerate(tiles):
        assert tile.shape == (TILE_PX, TILE_PX, 3)
        for query, (x, y, width, height, area) in enumerate(
            cv2.connectedComponentsWithStats(tile[..., 0] // 255)[2][1:]
        ):
            logits[index, query], boxes[index, query] = area / 100, (x, y, x + width, y + height)
    return logits, boxes


@given(st.integers(1, 3000))
def test_tiles_share_out_a_side_and_each_answers_well_inside_itself(length_px):
    spans = tile_spans(length_px, TILE_PX)
    assert (spans[0][1], spans[-1][2]) == (0, length_px)
    assert spans[-1][0] == max(length_px - TILE_PX, 0)
    for (start, _, border), (following, same_border, _) in pairwise(spans):
        assert border == same_border
        assert min(start + TILE_PX - border, border - following) >= TILE_PX / 8 - 1


@given(st.integers(30, 500), st.integers(30, 500), st.floats(0, 1), st.floats(0, 1), st.integers(1, 9))
def test_someone_anywhere_gets_one_whole_box(width, height, across, down, batch):
    x, y = round(across * (width - 12)), round(down * (height - 24))
    image = np.zeros((height, width, 3), np.uint8)
    image[y : y + 24, x : x + 12] = 255
    found, empty = TiledQueries(bright_spots, TILE_PX, "none", -3, batch * TILE_PX**2)([image, image * 0])
    assert found.boxes.tolist() == [[x, y, x + 12, y + 24]]
    assert not len(empty.boxes)


@pytest.mark.parametrize("transmission", [1.0, 0.6, 0.2])
def test_fog_density_is_one_less_the_transmission(transmission):
    clear = np.random.default_rng(0).integers(0, 200, (120, 160, 3)).astype(float)
    clear[:30, :30] = 220  # Some sky, which shows the airlight.
    foggy = (clear * transmission + 220 * (1 - transmission)).astype(np.uint8)
    assert np.median(fog_density(foggy)) / 255 == pytest.approx(1 - transmission, abs=0.03)
