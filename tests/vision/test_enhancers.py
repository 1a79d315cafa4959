import cv2
import numpy as np
import PIL.Image
import PIL.ImageFilter
import pytest
import torch
from click.testing import CliRunner

from skysweep.core.errors import InputError
from skysweep.lab.simulate.flight import Flight, film
from skysweep.lab.simulate.scene import draw_scene, scatter_people
from skysweep.lab.simulate.weather import degrade
from skysweep.lab.training.enhancers.command import command
from skysweep.lab.training.enhancers.tiles import Tiling
from skysweep.lab.training.enhancers.train import build_network, export_enhancer
from skysweep.vision.enhancers import LEARNED, load_enhancer, weights_name
from skysweep.vision.runtime import Processor


@pytest.fixture(scope="module")
def view():
    scene = draw_scene(scatter_people(4, (6, 10)), size_m=(24, 30), seed=2)
    return next(film(scene, Flight(duration_s=0.2, size_px=(512, 320), focal_35mm=60)))[1]


def likeness(first, second, blur_px=0.1):
    """Correlation, which ignores the brightness and contrast that weather leaves unknown."""
    greys = (cv2.GaussianBlur(image.mean(2), (0, 0), blur_px).ravel() for image in (first, second))
    return np.corrcoef(*greys)[0, 1]


def weathered(view, condition):
    return [degrade(view.image, condition, 0.8, np.random.default_rng(seed)) for seed in range(6)]


def test_the_edge_filter_is_pillows(view):
    expected = np.asarray(PIL.Image.fromarray(view.image).filter(PIL.ImageFilter.EDGE_ENHANCE), int)
    assert np.abs(load_enhancer("edge")(view.image) - expected)[1:-1, 1:-1].max() <= 1


def test_the_stretch_undoes_even_fog_despite_a_glint(view):
    foggy = (0.15 * view.image + (190, 180, 170)).astype(np.uint8)
    foggy[:4, :4], foggy[-4:, -4:] = 255, 0
    stretched = load_enhancer("stretch")(foggy)
    assert stretched[..., 1].std() > 5 * foggy[..., 1].std()
    assert likeness(stretched, view.image) > 0.97


def test_the_stretch_leaves_a_full_range_alone():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[None, :, None], (4, 1, 3))
    assert np.array_equal(load_enhancer("stretch")(ramp), ramp)


@pytest.mark.parametrize("name", ["stretch", "edge", *LEARNED])
def test_any_size_is_kept_and_a_blank_picture_stays_blank(name):
    enhance = load_enhancer(name, engine=Processor(1))
    for height, width, level in ((1, 1, 0), (37, 203, 255), (64, 8, 90)):
        result = enhance(np.full((height, width, 3), level, np.uint8))
        assert (result.shape, result.dtype) == ((height, width, 3), np.uint8)
        assert result.std((0, 1)).max() < 8


def test_a_result_outlives_the_next_call(view):
    enhance = load_enhancer("unified", engine=Processor(1))
    first = enhance(view.image)
    kept = first.copy()
    enhance(255 - view.image)
    assert np.array_equal(first, kept)


@pytest.mark.parametrize("name", ["dark", "unified"])
def test_darkness_is_lifted(view, name):
    results = list(map(load_enhancer(name, engine=Processor(1)), weathered(view, "dark")))
    assert all(90 < result.mean() < 175 for result in results)
    assert np.mean([likeness(result, view.image, blur_px=1.5) for result in results]) > 0.6


@pytest.mark.parametrize("name", ["fog", "unified"])
def test_fog_is_cleared(view, name):
    foggy = weathered(view, "fog")
    results = list(map(load_enhancer(name, engine=Processor(1)), foggy))
    assert np.std(results, (1, 2)).mean() > 1.8 * np.std(foggy, (1, 2)).mean()
    assert np.mean([likeness(result, view.image) for result in results]) > 0.7


@pytest.mark.parametrize("name", ["snow", "unified"])
def test_flakes_go_and_people_stay(view, name):
    snowy = weathered(view, "snow")
    results = list(map(load_enhancer(name, engine=Processor(1)), snowy))
    people = [np.s_[round(y0) : round(y1), round(x0) : round(x1)] for x0, y0, x1, y1 in view.boxes.values()]
    assert len(people) == 4

    def score(images, parts):
        return np.mean([likeness(image[part], view.image[part]) for image in images for part in parts])

    assert score(results, [...]) > score(snowy, [...]) + 0.15
    assert score(results, people) > score(snowy, people)


def test_an_unknown_name_and_a_broken_model_are_named(tmp_path):
    with pytest.raises(InputError, match="unknown enhancer 'rain'"):
        load_enhancer("rain")
    (tmp_path / weights_name("fog")).write_text("broken")
    with pytest.raises(InputError, match=weights_name("fog")):
        load_enhancer("fog", tmp_path)


def test_tiles_resample_as_plain_pictures_do():
    tiling, pictures = Tiling(4), torch.rand(2, 16, 24, 3, generator=torch.manual_seed(0))
    tiles = tiling.fold(pictures)
    assert torch.equal(tiling.unfold(tiles), pictures)
    means = torch.nn.functional.avg_pool2d(pictures.permute(0, 3, 1, 2), 4)
    torch.testing.assert_close(tiling.means(tiles), means)
    enlarged = torch.nn.functional.interpolate(means, scale_factor=4, mode="bilinear")
    torch.testing.assert_close(tiling.unfold(tiling.spread(means)), enlarged.permute(0, 2, 3, 1))


@pytest.mark.parametrize(("name", "parameters"), [("dark", 79_416), ("fog", 4.46e6), ("snow", 57_000)])
def test_published_sizes_have_the_published_parameters_and_learn(name, parameters):
    network = build_network(name, "published")
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(parameters, rel=0.01)
    network(torch.rand(1, 3, 16, 16, generator=torch.manual_seed(0))).mean().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


@pytest.mark.parametrize(
    ("name", "size"), [("unified", "live"), ("dark", "published"), ("snow", "published")]
)
def test_an_export_computes_what_the_network_does_at_another_size(tmp_path, view, name, size):
    torch.manual_seed(0)
    network = build_network(name, size).eval().requires_grad_(False)
    for parameter in network.parameters():
        parameter += 0.01 * torch.randn_like(parameter)
    export_enhancer(network, tmp_path / weights_name(name))
    image = view.image[:72, :104]
    expected = network(torch.tensor(image).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0).clamp(0, 1) * 255
    assert np.abs(load_enhancer(name, tmp_path, Processor(1))(image) - expected.numpy()).max() < 1.5


def test_all_four_train_from_a_folder_and_load(tmp_path, view):
    (tmp_path / "pictures").mkdir()
    cv2.imwrite(str(tmp_path / "pictures/a.png"), view.image)

    def train(name, *more):
        options = ["--minutes", "0.002", "--batch-size", "2", "--crop-px", "32", "--device", "cpu", "--out"]
        return CliRunner().invoke(command, [name, str(tmp_path / "pictures"), *options, str(tmp_path), *more])

    assert "train dark there first" in str(train("unified").exception)
    assert "no published size" in str(train("unified", "--size", "published").exception)
    assert "multiple of 8" in train("dark", "--crop-px", "33").stderr
    for name in LEARNED:
        assert train(name).stdout.strip() == str(tmp_path / weights_name(name))
    own, shipped = (load_enhancer("unified", folder, Processor(1))(view.image) for folder in (tmp_path, None))
    assert likeness(own, view.image) > 0.8
    assert not np.array_equal(own, shipped)
