"""`train rtdetr` from a small model in a folder, and everything that runs its result."""

import json
from functools import cache
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import torch
import transformers

from skysweep.core.errors import InputError
from skysweep.core.settings import load_settings
from skysweep.lab.training import loop
from skysweep.lab.training.labels import read_labels
from skysweep.lab.training.rtdetr import PRETRAINED, VARIANTS, start
from skysweep.lab.training.rtdetr import train as training
from skysweep.lab.training.scoring import score
from skysweep.pipeline.analysis.models import open_ensemble, open_opinion
from skysweep.server.startup.stack import local_servers
from skysweep.vision.cuda import Gpu
from skysweep.vision.detector import Detector
from tests.lab.training.commands import a_second_a_step, skysweep
from tests.lab.training.sets import NAMES, draw_set, write_coco

STEPS = 120


def small_rtdetr(**changes):
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=16, hidden_sizes=[16, 32, 32], depths=[1, 1, 1], layer_type="basic", out_indices=[2, 3]
    )
    widths = {"encoder_hidden_dim": 32, "d_model": 32, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
    config = transformers.RTDetrV2Config(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=[32, 32],
        decoder_in_channels=[32, 32],
        feat_strides=[8, 16],
        encode_proj_layers=[1],
        num_feature_levels=2,
        decoder_n_levels=2,
        decoder_layers=2,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        hidden_expansion=0.25,
        initializer_range=0.1,
        initializer_bias_prior_prob=0.01,
        **widths,
        **changes,
    )
    torch.manual_seed(0)
    model = transformers.RTDetrV2ForObjectDetection(config)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_parameters()
    return model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rtdetr")
    labels = draw_set(folder / "data", 3)
    for file, rows in labels.items():  # Down to one tile each.
        path = str(folder / "data/images" / file)
        cv2.imwrite(path, cv2.resize(cv2.imread(path), None, fx=0.4, fy=0.5))
        rows[:] = [(name, x0 * 0.4, y0 / 2, x1 * 0.4, y1 / 2) for name, x0, y0, x1, y1 in rows]
    write_coco(folder / "data", labels)
    small_rtdetr(num_labels=5).save_pretrained(folder / "start")
    (folder / "recipe.yaml").write_text(
        "{rtdetr_tile_px: 64, rtdetr_batch: 4, rtdetr_learning_rate: 0.025, calibration_share: 0}"
    )
    return folder


def unaugmented(data_dir, corpus, recipe):
    (pictures,) = corpus.training.values()

    def crop(rng):
        picture = pictures[rng.integers(len(pictures))]
        foggy = picture.image if rng.random() < 0.5 else picture.image // 2 + 100
        return {
            "image": foggy,
            "clear": picture.image,
            "boxes": picture.boxes,
            "classes": picture.classes.astype(int),
        }

    return crop


def train(folder, out, *options, steps=STEPS, exit_code=0):
    named = "--data", folder / "data", "--recipe", folder / "recipe.yaml", "--out", folder / out
    with a_second_a_step(), patch.object(training, "make_crops", unaugmented):
        return skysweep(
            "train",
            "rtdetr",
            *named,
            "--minutes",
            steps / 60,
            "--device",
            "cpu",
            *options,
            exit_code=exit_code,
        )


@pytest.fixture(scope="module")
def trained(folder):
    @cache
    def model(variant):
        train(folder, variant, "--variant", variant, "--start", folder / "start")
        return folder / variant

    return model


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_overfits_a_few_pictures(folder, trained, variant):
    pictures, detector = read_labels(folder / "data"), Detector(trained(variant))
    found = detector.detect_all([cv2.imread(str(each.path)) for each in pictures])
    assert score(pictures, found, NAMES).ap50 > 0.8


def test_pl_shares_its_minutes_with_a_teacher_unless_given_one(folder, trained):
    student, teacher = (loop.read_checkpoint(each) for each in (trained("pl"), trained("pl") / "teacher"))
    assert student["spent_s"] + teacher["spent_s"] == STEPS
    assert "perceptual" in student["history"][-1] and "perceptual" not in teacher["history"][-1]
    train(folder, "taught", "--variant", "pl", "--teacher", trained("plain"), steps=2)
    assert not (folder / "taught/teacher").exists()
    refused = train(folder, "mistaught", "--variant", "pl", "--teacher", trained("wfe"), exit_code=1)
    assert "must be a plain or pl run" in refused.output
    assert "only pl learns" in train(folder, "mistaught", "--teacher", trained("plain"), exit_code=1).output


def test_a_run_starts_from_another_resumes_and_is_never_overwritten(folder, trained):
    options = "--variant", "waa", "--start", trained("plain")
    train(folder, "further", *options, steps=2)
    assert "--resume" in train(folder, "further", *options, steps=4, exit_code=1).output
    train(folder, "further", *options, "--resume", steps=4)
    history, first = (
        loop.read_checkpoint(each)["history"] for each in (folder / "further", trained("plain"))
    )
    assert len(history) == 4 and history[0]["detection"] < 0.7 * first[0]["detection"]


def test_detect_and_evaluate_run_the_result(folder, trained):
    model = "--model", trained("wfe")
    shown = json.loads(
        skysweep("detect", folder / "data/images/0.png", *model, "--json", "--min-score", 0.05).stdout
    )
    assert {each["label"] for each in shown["people"]} == set(NAMES)
    scored = skysweep("evaluate", folder / "data", *model, "--condition", "clear", "--json")
    assert set(json.loads(scored.stdout)["ap50_by_class"]) == set(NAMES)


def test_triton_and_the_cards_graphs_give_what_this_process_does(folder, trained, tmp_path):
    models = {"backend": "triton", "folder": trained("waa"), "second_opinion": trained("wfe")}
    image = cv2.imread(str(folder / "data/images/0.png"))
    ours = Detector(trained("waa"))(image)
    with local_servers(load_settings(data_dir=tmp_path, models=models)) as stack:
        stack.wait_until_ready()
        served, opinion = (
            open_ensemble(stack.settings, 0).analyse(image).detections,
            open_opinion(stack.settings, 0),
        )
        assert opinion.__qualname__ == "TritonEnsemble.opinion"
        picture = image
        assert opinion(picture) == pytest.approx(
            open_opinion(stack.settings.with_local_models(), 0)(picture), abs=0.02
        )
    for found in served, Detector(trained("waa"), Gpu(None))(image):
        assert found.scores[:2] == pytest.approx(ours.scores[:2], abs=0.01)
        assert found.boxes[:2] == pytest.approx(ours.boxes[:2], abs=0.5)


def test_where_the_hub_refuses_the_default_it_says_so_and_starts_small(monkeypatch):
    def refuse(name, **_):
        raise InputError(f"{name}: not served")

    monkeypatch.setattr(start, "load_transformer", refuse)
    monkeypatch.setattr(start, "_small", lambda classes, pretrained: (classes, pretrained))
    said = []
    assert start.starting_detr(None, 3, said.append) == (3, True)
    assert PRETRAINED in said[0] and "ImageNet" in said[0]
    with pytest.raises(InputError, match="mine: not served"):
        start.starting_detr("mine", 3, said.append)


@pytest.mark.parametrize("softmax", [True, False])
def test_a_fetched_detector_scores_people_as_its_own_library_does(tmp_path, softmax):
    labels = {"id2label": {0: "car", 1: "Person", 2: "dog"}, "num_queries": 10}
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_indices=[2]
    )
    small = {
        "d_model": 32,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    }
    torch.manual_seed(0)
    model = (
        transformers.DetrForObjectDetection(
            transformers.DetrConfig(backbone_config=backbone, **small, **labels)
        )
        if softmax
        else small_rtdetr(**labels)
    )
    model.eval().save_pretrained(tmp_path / "theirs")
    skysweep("fetch", tmp_path / "theirs", "--out", tmp_path / "ours", "--tile-px", 128)
    image = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
    pixels = (
        (image[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        if softmax
        else image[..., ::-1] / 255
    )
    with torch.no_grad():
        logits = model(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]).logits[0]
    chance = (logits.softmax(1) if softmax else logits.sigmoid())[:, 1].max()
    (found,) = Detector(tmp_path / "ours").candidates([image])
    assert found.scores[0] == pytest.approx(torch.logit(chance).item(), abs=0.05)


def test_fetch_names_what_is_wrong(tmp_path):
    assert "holds no model" in skysweep("fetch", tmp_path, "--out", tmp_path / "out", exit_code=1).output
    small_rtdetr(num_labels=2).save_pretrained(tmp_path / "cars")
    assert (
        "named person" in skysweep("fetch", tmp_path / "cars", "--out", tmp_path / "out", exit_code=1).output
    )
    assert not (tmp_path / "out").exists()
