"""The posture classifier's network, and its training."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from skysweep.lab.training.corpus import Corpus
from skysweep.lab.training.cutouts import load_portraits
from skysweep.lab.training.detector import TrainingRun, quickest_precision
from skysweep.lab.training.loop import Schedule, fit
from skysweep.lab.training.pool import SamplePool
from skysweep.lab.training.posed import GROUP_SHARES, PosedCrops
from skysweep.lab.training.recipe import Recipe
from skysweep.lab.training.verifier import BACKBONE, normalise_crops
from skysweep.vision.types import POSTURES

_BATCHES = {"cpu": 32, "cuda": 256}
_LEARNING_RATES = {"cpu": 2e-4, "cuda": 4e-4}


class PostureNetwork(nn.Module):
    """From crops of 96 × 96 × 3 bytes to a logit for each of `POSTURES`.

    Three classes are on foot and only one is lying, so outside training that prior is subtracted.
    """

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone: Any = timm.create_model(
            BACKBONE, pretrained=pretrained, num_classes=len(POSTURES), drop_path_rate=0.15
        )

    def forward(self, crops: Tensor) -> Tensor:
        logits = torch.as_tensor(self.backbone(normalise_crops(crops))).float()
        return logits if self.training else logits - logits.new_tensor(GROUP_SHARES).log()


def train_postures(data_dir: Path, corpus: Corpus, recipe: Recipe, run: TrainingRun) -> None:
    """Train from ImageNet weights."""
    torch.manual_seed(recipe.seed)
    crops = PosedCrops(corpus, load_portraits(data_dir, recipe), recipe.weather_share)
    network = PostureNetwork(pretrained=not run.resume)
    run.place(network)
    with SamplePool(crops, _BATCHES[run.device.type], run.workers, run.device, recipe.seed) as pool:

        def losses(_: PostureNetwork) -> dict[str, Tensor]:
            batch = pool.draw()
            with quickest_precision(run.device):
                logits = network(batch["crop"])
            return {"posture": functional.cross_entropy(logits, batch["posture"], label_smoothing=0.05)}

        schedule = Schedule(run.minutes, _LEARNING_RATES[run.device.type], recipe.weight_decay)
        fit(network, losses, schedule, run.folder, resume=run.resume, notes={"model": "postures"})
