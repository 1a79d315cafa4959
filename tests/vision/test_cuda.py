"""The card's graphs against the processor's. Without a GPU they run on ONNX Runtime's CPU provider."""

import numpy as np
import onnxruntime
import pytest

from skysweep.footage.video.reader import VideoFile
from skysweep.vision.cuda import Gpu
from skysweep.vision.detector import Detector
from skysweep.vision.enhancers import load_enhancer
from skysweep.vision.runtime import Processor

NEEDS_GPU = pytest.mark.skipif(onnxruntime.get_device() != "GPU", reason="needs a GPU and onnxruntime-gpu")
DEVICES = [None, pytest.param(0, marks=NEEDS_GPU)]


@pytest.fixture(scope="module")
def pictures(search):
    """Clear, foggy and empty, of two sizes."""
    frames = []
    for path in search.videos:
        with VideoFile(path) as video:
            frames += [image[200:500, 400:900].copy() for _, image in list(video.frames())[12:16:3]]
    return [*frames[:2], np.full((40, 30, 3), 99, np.uint8), frames[2]]


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_in_half_precision_finds_what_single_pictures_do_in_full(pictures, device, caplog):
    reference, card = Detector(engine=Processor(1, "full")), Detector(engine=Gpu(device))
    expected = list(map(reference, pictures))
    assert [(each.scores > 0.5).any() for each in expected] == [True, True, False, True]
    for _ in range(4):  # The last are replays of a graph.
        pictures, expected = pictures[::-1], expected[::-1]
        for found, wanted in zip(card.detect_all(pictures), expected, strict=True):
            strong = (wanted.scores > 0.5).sum()
            assert found.scores[:strong] == pytest.approx(wanted.scores[:strong], abs=0.02)
            assert np.sort(found.boxes[:strong], 0) == pytest.approx(np.sort(wanted.boxes[:strong], 0), abs=1)
            assert (found.scores > 0.55).sum() <= strong
    assert "no CUDA graph" not in caplog.text


@pytest.mark.parametrize("device", DEVICES)
def test_an_enhancer_gives_the_same_picture(pictures, device):
    ours, theirs = (
        load_enhancer("unified", engine=each)(pictures[-1]) for each in (Processor(1), Gpu(device))
    )
    assert np.abs(ours.astype(int) - theirs).mean() < 0.5
