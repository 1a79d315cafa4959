"""A kind of detector is one file."""

import json
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from skysweep.cli import main
from skysweep.core.errors import InputError
from skysweep.vision import detectors
from skysweep.vision.detector import Detector
from skysweep.vision.spec import DetectorSpec

CORNER = """
import numpy as np

from skysweep.vision.detectors import DetectorKind
from skysweep.vision.types import Detections


def load(path, spec, engine):
    found = Detections(np.array([[0, 0, 9, 9]], np.float32), np.zeros(1, np.float32), np.zeros(1, np.int32))
    return lambda images: [found for _ in images]


KIND = DetectorKind("one that boxes a corner", load)
"""


@pytest.fixture
def corner(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("detectors")
    (folder / "corner.py").write_text(CORNER)
    monkeypatch.setattr(detectors, "__path__", [*detectors.__path__, str(folder)])
    detectors.all_kinds.cache_clear()
    yield
    detectors.all_kinds.cache_clear()
    sys.modules.pop(f"{detectors.__name__}.corner", None)


def test_a_new_kind_is_run_and_listed(corner, tmp_path):
    DetectorSpec(("person",), 0.05, kind="corner").save(tmp_path)
    found = Detector(tmp_path)(np.zeros((32, 32, 3), np.uint8))
    assert (found.boxes.tolist(), found.scores.tolist()) == ([[0, 0, 9, 9]], [0.5])
    shown = CliRunner().invoke(main, ["detect", "--help"]).output
    assert "corner, one that boxes a corner" in " ".join(shown.split())


def test_an_unknown_kind_is_refused_with_the_known_ones(corner, tmp_path):
    DetectorSpec(("person",), 0.05, kind="yolo").save(tmp_path)
    with pytest.raises(InputError, match="'yolo': choose from centres, detr, corner"):
        Detector(tmp_path)


@pytest.mark.parametrize(("tile_px", "name"), [(None, "centres"), (192, "detr")])
def test_a_folder_that_names_no_kind_is_recognised(corner, tmp_path, tile_px, name):
    DetectorSpec(("person",), 0.05, tile_px=tile_px).save(tmp_path)
    assert "kind" not in json.loads((tmp_path / "detector.json").read_text())
    assert detectors.kind_of(DetectorSpec.load(tmp_path), tmp_path) is detectors.all_kinds()[name]
