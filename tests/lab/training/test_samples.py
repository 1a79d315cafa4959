from pathlib import Path

import numpy as np
import pytest
import torch

from skysweep.core.errors import InputError
from skysweep.lab.training.corpus import load_corpus
from skysweep.lab.training.crops import Crops
from skysweep.lab.training.cutouts import Cutouts
from skysweep.lab.training.detector import mirrored
from skysweep.lab.training.paste import Paster
from skysweep.lab.training.pool import SamplePool
from skysweep.lab.training.recipe import Recipe, read_recipe
from skysweep.lab.training.views import blank_view, random_view
from tests.lab.training.sets import draw_set, write_coco

RECIPES = Path(__file__).parents[3] / "configs" / "training"


@pytest.fixture
def data(tmp_path):
    write_coco(tmp_path, draw_set(tmp_path, 40))
    return tmp_path


def test_boxes_follow_their_objects_through_every_turn_and_scale(data):
    corpus, rng, checked = load_corpus(data, Recipe()), np.random.default_rng(0), 0
    for picture in next(iter(corpus.training.values())) * 3:
        view = random_view(picture, 120, 90, 1.0, rng)
        for box, kind in zip(view.boxes.round().astype(int), view.classes, strict=True):
            if kind >= 0:
                blue, _, red = view.image[box[1] : box[3], box[0] : box[2]].mean((0, 1))
                assert (red - blue if corpus.classes[kind] == "square" else blue - red) > 110
                checked += 1
    assert checked > 80


def test_no_picture_is_both_trained_and_calibrated_on_and_held_out_ones_are_neither(data):
    corpus = load_corpus(data, Recipe(calibration_share=0.3, held_out=("1*.png",)))
    training = {picture.path.name for pictures in corpus.training.values() for picture in pictures}
    calibration = {picture.path.name for picture in corpus.calibration}
    assert training and calibration and not training & calibration
    assert training | calibration == {f"{index}.png" for index in range(40) if str(index)[0] != "1"}


def test_crops_depend_only_on_the_seed(data):
    recipe = Recipe(crop_px=96)
    crops = Crops(load_corpus(data, recipe), recipe, Cutouts([], [], []))
    first, again, other = (crops(np.random.default_rng(seed))["image"] for seed in (1, 1, 2))
    assert first.shape == (96, 96, 3)
    assert (first == again).all() and (first != other).any()


def test_pasted_people_lie_in_their_boxes():
    cutout = np.full((60, 24, 4), 255, np.uint8)
    paste, rng, contrasts = (
        Paster(Cutouts([cutout], [cutout], []), 0, lambda *_: None),
        np.random.default_rng(0),
        [],
    )
    for _ in range(20):
        view = blank_view(np.full((256, 256, 3), 40, np.uint8))
        paste(view, rng)
        for x0, y0, x1, y1 in view.boxes[view.classes == 0].round().astype(int):
            contrasts.append(np.abs(view.image[y0:y1, x0:x1] - 40.0).mean())
    assert len(contrasts) > 30
    assert np.quantile(contrasts, 0.1) > 5


def test_mirroring_moves_boxes_with_the_pixels():
    torch.manual_seed(0)
    images = torch.zeros(16, 32, 32, 3)
    images[:, 4:10, 2:8] = 1
    batch = mirrored({"image": images, "boxes": torch.tensor([[[2.0, 4, 8, 10]]] * 16)})
    assert {int(box[0, 0]) for box in batch["boxes"]} == {2, 24}
    for image, ((x0, y0, x1, y1),) in zip(batch["image"], batch["boxes"].int(), strict=True):
        assert image[y0:y1, x0:x1].all()


def one_number(rng):
    return {"value": np.array(rng.random())}


def nothing(rng):
    raise InputError("a picture vanished")


def test_the_pool_keeps_taking_fresh_samples_and_reports_a_workers_failure():
    with SamplePool(one_number, 4, 1, torch.device("cpu"), seed=0) as pool:
        assert len({value for _ in range(120) for value in pool.draw()["value"].tolist()}) >= 30
    with (
        pytest.raises(InputError, match="vanished"),
        SamplePool(nothing, 4, 1, torch.device("cpu"), 0) as pool,
    ):
        pool.draw()


@pytest.mark.parametrize("name", ["shipped.yaml", "predictor.yaml"])
def test_the_shipped_recipes_hold_out_rock_and_have_their_labels(name):
    recipe = read_recipe(RECIPES / name)
    assert "heridal_MED_1016_rocks.jpg" in recipe.held_out
    assert all(Path(source.extra_labels).is_file() for source in recipe.sources if source.extra_labels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bacth: 4", "unknown key 'bacth'"),
        ("batch: many", "batch: expected int"),
        ("sources: [{share: 1}]", "needs a path"),
        ("sources: [{path: a, share: 0}]", "share above 0"),
        ("seed: 1\nbatch: [", "line 2"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_recipe(tmp_path / "recipe.yaml")


def test_a_rate_may_be_written_with_an_exponent(tmp_path):
    (tmp_path / "recipe.yaml").write_text("learning_rate: 1e-4")
    assert read_recipe(tmp_path / "recipe.yaml").learning_rate == 0.0001
