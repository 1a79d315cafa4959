import itertools
import json

import numpy as np
import pytest
import timm

from skysweep.lab.training import loop
from skysweep.vision.detector import Detector
from skysweep.vision.postures import PostureClassifier
from skysweep.vision.predictor import Predictor
from skysweep.vision.spec import DetectorSpec
from tests.lab.training.commands import a_second_a_step, skysweep
from tests.lab.training.sets import draw_set, write_coco, write_yolo


@pytest.fixture(autouse=True)
def counted_steps():
    with a_second_a_step():
        yield


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    write_yolo(folder, draw_set(folder, 24))
    (tmp_path / "recipe.yaml").write_text(
        "{crop_px: 64, batch: 8, learning_rate: 0.004, calibration_share: 0.4}"
    )
    return folder


def test_a_detector_learns_new_classes_and_is_exported_calibrated_and_scored(data, tmp_path):
    # Calibration needs ten wrong boxes, and on some processors this detector makes few.
    write_yolo(data := tmp_path / "more", draw_set(data, 160))
    run, model, recipe = tmp_path / "run", tmp_path / "model", ("--recipe", tmp_path / "recipe.yaml")
    skysweep("train", "detector", data, "--out", run, "--minutes", 2.5, "--device", "cpu", *recipe)
    skysweep("export", run, "--out", model, "--calibrate", data, *recipe)
    spec = DetectorSpec.load(model)
    assert (spec.classes, spec.verification) == (("bar", "square"), None)
    assert spec.calibration != (1, 0)
    assert (run / "losses.png").stat().st_size
    scored = skysweep("evaluate", data, "--model", model, "--condition", "clear", "--json")
    assert min(json.loads(scored.stdout)["ap50_by_class"].values()) > 0.7


def test_a_run_resumes_and_is_never_overwritten(data, tmp_path):
    train = ("train", "predictor", data, "--out", tmp_path / "run", "--device", "cpu")
    skysweep(*train, "--minutes", 0.05)
    assert "--resume" in skysweep(*train, "--minutes", 0.1, exit_code=1).output
    skysweep(*train, "--minutes", 0.1, "--resume")
    history = loop.read_checkpoint(tmp_path / "run")["history"]
    assert [round(row["minutes"] * 60) for row in history] == [1, 2, 3, 4, 5, 6]
    skysweep("export", tmp_path / "run", "--out", tmp_path / "model")
    grey = np.full((90, 120, 3), 128, np.uint8)
    assert Predictor(tmp_path / "model")(grey) != Predictor()(grey)


def test_a_verifier_trains_and_exports(tmp_path, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **options: create(name, **options))
    labels = {file: [("person", *rows[1][1:])] for file, rows in draw_set(tmp_path / "data").items()}
    write_coco(tmp_path / "data", labels, ("person",))
    (tmp_path / "recipe.yaml").write_text("{crop_px: 64, verifier_batch: 2}")
    options = ("--minutes", 0.03, "--device", "cpu", "--recipe", tmp_path / "recipe.yaml")
    skysweep("train", "verifier", tmp_path / "data", "--out", tmp_path / "run", *options)
    assert loop.read_checkpoint(tmp_path / "run")["average"]["answer.weight"].any()
    skysweep("export", tmp_path / "run", "--out", tmp_path / "model")
    assert Detector(tmp_path / "model").spec.verification


def test_mistakes_get_one_line(data, tmp_path):
    (tmp_path / "checkpoint.pt").write_text("not a checkpoint")
    for arguments, cause in [
        (("evaluate", data), "the labels name bar, square, but the detector knows person"),
        (("evaluate", tmp_path / "nowhere"), "no such file"),
        (("export", data, "--out", tmp_path / "model"), "not a training run"),
        (("export", tmp_path, "--out", tmp_path / "model"), "not a checkpoint"),
        (("train", "detector", data, "--out", tmp_path / "run", "--start", data), "detector.safetensors"),
    ]:
        (line,) = skysweep(*arguments, exit_code=1).output.splitlines()
        assert cause in line


def test_a_class_can_be_renamed_for_scoring(data):
    scored = skysweep("evaluate", data, "--rename", "bar", "person", "--condition", "fog", "--json")
    assert list(json.loads(scored.stdout)["ap50_by_class"]) == ["person"]
    assert "square" in scored.stderr


ACTIONS = ("standing", "sitting", "lying", "waving", "handshaking", "walking", "running")


@pytest.fixture
def acted(tmp_path):
    """The bars and squares, labelled with the seven actions in turn."""
    names, folder = itertools.cycle(ACTIONS), tmp_path / "acted"
    labels = {file: [(next(names), *row[1:]) for row in rows] for file, rows in draw_set(folder, 7).items()}
    write_coco(folder, labels, ACTIONS)
    return folder


def test_a_detector_trains_on_the_seven_actions_and_each_gets_an_ap(acted, tmp_path):
    skysweep("train", "detector", "--data", acted, "--out", tmp_path / "run", "--minutes", 0.03)
    skysweep("export", tmp_path / "run", "--out", tmp_path / "model")
    scored = skysweep("evaluate", acted, "--model", tmp_path / "model", "--condition", "clear", "--json")
    assert set(json.loads(scored.stdout)["ap50_by_class"]) == set(ACTIONS)


def test_postures_train_on_the_seven_actions_and_refuse_other_classes(acted, data, tmp_path, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **options: create(name, **options))
    skysweep("train", "postures", acted, "--out", tmp_path / "run", "--minutes", 0.02)
    skysweep("export", tmp_path / "run", "--out", tmp_path / "model")
    crops = [np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)]
    own, shipped = PostureClassifier(tmp_path / "model")(crops), PostureClassifier()(crops)
    assert own.mean(0).sum() == pytest.approx(1) and own.tolist() != shipped.tolist()
    refused = skysweep("train", "postures", data, "--out", tmp_path / "other", exit_code=1)
    assert "'bar' is no posture or action" in refused.output


def test_the_data_must_be_named_once(data, tmp_path):
    for named in [], [data, "--data", data]:
        assert (
            "name the data once" in skysweep("train", "rtdetr", *named, "--out", tmp_path, exit_code=2).output
        )
