"""The published degradation predictor, with a fourth output for thermal cameras, and its training."""

from itertools import pairwise

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import clouds, log_uniform, resized
from skysweep.lab.simulate.pixels import as_image
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.lab.training.cameras import in_palette, recoloured, recorded, through_lens
from skysweep.lab.training.clutter import add_lamps, add_relief, add_specks
from skysweep.lab.training.corpus import Corpus
from skysweep.lab.training.crops import PicturePicker
from skysweep.lab.training.detector import TrainingRun
from skysweep.lab.training.loop import fit, mixed_precision
from skysweep.lab.training.pool import SamplePool
from skysweep.lab.training.recipe import Recipe
from skysweep.vision.predictor import SIDE_PX, thumbnail
from skysweep.vision.types import Weather

_WIDTHS = (3, 16, 32, 32, 48, 48)
_DIM_LEVEL = 68
"""A mean level under which a clear picture may fairly be called dark."""
_HAZE_STRENGTH, _FOG_STRENGTH = 0.52, 0.68
"""Haze down to a transmission of 0.55 counts as clear, and from 0.4 down as fog."""


class PredictorNetwork(nn.Module):
    """Five strided convolutions and two dense layers, from 256 × 256 × 3 bytes to the logits of `Weather`."""

    def __init__(self) -> None:
        super().__init__()
        # Exporting folds each batch normalisation into its convolution, which leaves the published layers.
        blocks = [
            nn.Sequential(
                nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1)
            )
            for inputs, outputs in pairwise(_WIDTHS)
        ]
        flat = _WIDTHS[-1] * (SIDE_PX // 32) ** 2
        dense = [nn.Flatten(), nn.Dropout(0.2), nn.Linear(flat, 64), nn.LeakyReLU(0.1)]
        self.layers = nn.Sequential(*blocks, *dense, nn.Linear(64, len(Weather._fields)))

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.layers(images.permute(0, 3, 1, 2).float() / 128 - 1)
        return logits


class Scenes:
    """Makes one thumbnail a call, with the conditions that hold in it."""

    def __init__(self, corpus: Corpus) -> None:
        self._pick = PicturePicker(corpus)

    def __call__(self, rng: np.random.Generator) -> dict[str, NDArray[np.generic]]:
        """`image`, and `truth` in the order of `Weather`: 1, 0, or −1 where either answer is fair."""
        source, picture = self._pick(rng)
        image = _random_window(picture.image, rng)
        for addition in () if source.thermal else (add_specks, add_relief, add_lamps):
            if rng.random() < 0.15:
                addition(image, rng)
        truth = dict.fromkeys(Weather._fields, 0.0)
        if source.thermal:
            image, truth["thermal"] = through_lens(in_palette(image, rng), rng), 1
        else:
            image = through_lens(recoloured(image, rng, 0.7), rng)
            if rng.random() < 0.2:
                nearby = _random_window(self._pick(rng, False)[1].image, rng)
                image, truth["fog"] = _deep_fog(image, recoloured(nearby, rng), rng), 1
            else:
                image = _in_weather(image, truth, rng)
        return {"image": thumbnail(recorded(image, rng)), "truth": np.array([*truth.values()], np.float32)}


def _random_window(image: Image, rng: np.random.Generator) -> Image:
    height, width = image.shape[:2]
    share = log_uniform(rng, min(1.0, 200 / min(height, width)), 1.0)
    rows, columns = (max(1, round(side * share * rng.uniform(0.75, 1))) for side in (height, width))
    top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
    window = image[top : top + rows, left : left + columns]
    return as_image(cv2.resize(window, rng.integers(SIDE_PX, 2 * SIDE_PX, 2).tolist()))


def _in_weather(image: Image, truth: dict[str, float], rng: np.random.Generator) -> Image:
    """The picture in a random condition or in none, which is noted in `truth`."""
    kind, level = rng.random(), image[::8, ::8].mean()
    if level < _DIM_LEVEL:
        truth["dark"] = -1
    if kind < 0.22:
        return degrade(image, "fog", _HAZE_STRENGTH * rng.random() ** 0.6, rng)
    if kind < 0.29:
        return _under_sky(image, rng)
    if kind < 0.5:
        return image
    if kind < 0.61:
        truth["dark"] = 1
        return _lit_night(image, rng)
    condition = str(rng.choice(CONDITIONS))
    truth |= dict.fromkeys(condition.split("_"), 1.0)
    image = degrade(image, condition, rng.uniform(_FOG_STRENGTH if "fog" in condition else 0.45, 1), rng)
    if "dark" in condition and image[::8, ::8].mean() > _DIM_LEVEL:
        truth["dark"] = -1 if image[::8, ::8].mean() < 1.3 * _DIM_LEVEL else 0
    return image


def _veiled(image: Image, transmission: NDArray[np.floating], airlight: NDArray[np.floating]) -> Image:
    height, width = image.shape[:2]
    share = resized(transmission.astype(np.float32), height, width)
    veil = cv2.resize(airlight.clip(0, 255).astype(np.uint8), (width, height))
    return as_image(cv2.blendLinear(image, veil, share, 1 - share))


def _deep_fog(image: Image, nearby: Image, rng: np.random.Generator) -> Image:
    """Fog towards the horizon: the distance is gone, and trees, vehicles and lamps close by stand out."""
    rows, columns = np.linspace(0, 1, 32)[:, None], np.linspace(-1, 1, 128)
    patches = np.exp(rng.uniform(0, 0.5) * clouds(rng, 32, 32, 10))
    depth = patches / np.maximum(rows - rng.uniform(-0.1, 0.7), 0.03)
    colour = rng.uniform(85, 250) * (1 + rng.normal(0, 0.05) * np.array([-1, 0, 0.8]))
    glow = 1 + rng.uniform(0, 0.12) * clouds(rng, 32, 32, 24, 1) + rng.uniform(-0.05, 0.5) * (0.5 - rows)
    image = _veiled(image, rng.uniform(0.35, 0.92) ** (depth / depth[-1].mean()), glow[..., None] * colour)
    near = np.zeros((128, 128), np.float32)
    if rng.random() < 0.35:
        foliage = clouds(rng, 128, 128, 16, 4) + 3 * (columns - rng.normal(0, 0.3)) ** 2 - rng.uniform(1, 3)
        near = (foliage.clip(0, 1) * rng.uniform(0.2, 0.9)).astype(np.float32)
    for _ in range(rng.integers(4)):
        corners = rng.uniform((0, 50), 128) + rng.normal(0, rng.uniform(3, 20, 2), (8, 2))
        cv2.fillPoly(near, [cv2.convexHull(corners.astype(np.int32))], (rng.uniform(0.4, 1),))
    image = _veiled(image, 1 - near, nearby * np.float32(rng.uniform(0.4, 1.2)))
    if rng.random() < 0.4:
        add_lamps(image, rng)
    return image


def _under_sky(image: Image, rng: np.random.Generator) -> Image:
    """Clear ground under a pale sky, which is not fog."""
    skyline = rng.uniform(0.05, 0.35) + rng.uniform(0, 0.12) * clouds(rng, 1, 64, rng.uniform(3, 30))
    transmission = ((np.linspace(0, 1, 64)[:, None] - skyline) / log_uniform(rng, 0.01, 0.12)).clip(0, 1)
    colour = rng.uniform(200, 265) * (1 - rng.uniform(0, 0.15) * np.array([0, 0.5, 1]))
    return _veiled(image, transmission, colour[None, None])


def _lit_night(image: Image, rng: np.random.Generator) -> Image:
    """A town at night or dusk: deep shadows, pools of coloured light and burnt-out lamps."""
    height, width = image.shape[:2]
    pools = np.exp(rng.uniform(0.2, 1.5) * clouds(rng, 48, 48, rng.uniform(6, 30)))
    warmth = rng.normal(0.15, 0.3) + rng.uniform(0, 0.3) * clouds(rng, 48, 48, 24, 1)
    tinted = pools[..., None] * np.exp(warmth[..., None] * np.array([-1.3, 0, 0.6]))
    light = resized(tinted.astype(np.float32), height, width)
    night = (image / np.float32(255)) ** np.float32(rng.uniform(1, 2)) * light
    night *= rng.uniform(12, 62) / max(night[::4, ::4].mean(), 1e-3)
    lamps = np.zeros_like(night)
    for _ in range(int(log_uniform(rng, 1, 80))):
        colour = (rng.uniform(300, 900) * rng.uniform(0.3, 1, 3)).tolist()
        cv2.circle(lamps, rng.integers((width, height)).tolist(), int(log_uniform(rng, 1, 5)), colour, -1)
    return as_image(cv2.convertScaleAbs(night + cv2.blur(lamps, (3, 3))))


def train_predictor(corpus: Corpus, recipe: Recipe, run: TrainingRun) -> None:
    """Train on the corpus's pictures, which are taken to be clear; their boxes are not used."""
    torch.manual_seed(recipe.seed)
    network = PredictorNetwork().to(run.device)
    with SamplePool(Scenes(corpus), run.batch(recipe), run.workers, run.device, recipe.seed) as pool:

        def losses(_: PredictorNetwork) -> dict[str, Tensor]:
            batch = pool.draw()
            images, truth = batch["image"], batch["truth"]
            with mixed_precision(run.device):
                logits = network(images.flip(2) if torch.rand(()) < 0.5 else images)
            targets = truth.clamp(0.01, 0.99)
            each = functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none")
            return dict(zip(Weather._fields, (each * (truth >= 0)).mean(0), strict=True))

        notes = {"model": "predictor"}
        fit(network, losses, run.schedule(recipe), run.folder, resume=run.resume, notes=notes)
