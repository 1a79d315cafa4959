"""The default second opinion, fetched from the hub as a user would."""

import json

import numpy as np
import pytest

from skysweep.core.errors import InputError
from skysweep.core.settings.models import FETCHED_OPINION
from skysweep.footage.video.files import decode_picture, read_picture
from skysweep.lab.loadtest.scoring import score
from skysweep.lab.training.hub import load_config
from skysweep.search.media.crops import crop_picture
from skysweep.vision.detector import Detector
from skysweep.vision.opinion import load_opinion
from skysweep.vision.types import OPINION_BACKBONE
from tests.lab.training.commands import skysweep
from tests.lab.training.sets import draw_set, write_coco
from tests.pipeline.examination.scenes import portrait
from tests.support import run


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    try:
        load_config(OPINION_BACKBONE)
    except InputError as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("fetched")
    (folder / "skysweep.yaml").write_text(f"cache_dir: {folder}")
    assert "ask it for a second opinion" in skysweep("fetch", "--config", folder / "skysweep.yaml").output
    return folder / "skysweep.yaml"


def test_it_believes_people_and_doubts_most_of_what_the_detector_finds_on_empty_sand(config, shared_data):
    opinion = load_opinion(config.parent / FETCHED_OPINION)
    assert min(opinion(decode_picture(portrait(each), "")) for each in ("standing", "sitting", "lying")) > 0
    sand = read_picture(shared_data / "val/terrain/copr_IMG_0121.jpg")
    tufts = [decode_picture(crop_picture(sand, box), "") for box in Detector()(sand).boxes[:10].tolist()]
    assert np.median(list(map(opinion, tufts))) < -0.5


def test_once_fetched_scan_asks_it_and_loses_nobody(config, search, tmp_path):
    chosen = tmp_path / "chosen.yaml"
    chosen.write_text(f"models: {{second_opinion: {config.parent / FETCHED_OPINION}}}")
    assert run("scan", *search.videos, "--out", tmp_path, "--config", chosen).returncode == 0
    incidents = json.loads((tmp_path / "incidents.geojson").read_text())
    assert score(incidents, search.people).found == 5
    alerts = [each["properties"] for each in incidents["features"] if each["properties"]["alert"]]
    assert sum(bool(each["second_opinion"]) for each in alerts) >= 4
    assert {each["action"] for each in alerts} - {"unknown"}


def test_training_its_head_says_when_there_are_too_few_candidates(config, tmp_path):
    write_coco(tmp_path / "data", draw_set(tmp_path / "data"))
    refused = skysweep(
        "train", "opinion", tmp_path / "data", "--out", tmp_path / "run", "--minutes", 0.005, exit_code=1
    )
    assert "too few true and false candidates" in refused.output
