"""The default second opinion: a linear head on DINOv2, which learned from far more pictures than we have."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.footage.video.files import decode_picture
from skysweep.lab.simulate.pixels import zoomed
from skysweep.lab.training.calibration import fit_log_odds, verdicts
from skysweep.lab.training.corpus import IGNORED, Corpus
from skysweep.lab.training.crops import Crops
from skysweep.lab.training.cutouts import Cutouts
from skysweep.lab.training.detector import TrainingRun, make_crops, quickest_precision
from skysweep.lab.training.export import export_onnx
from skysweep.lab.training.hub import load_backbone
from skysweep.lab.training.network import network_pixels
from skysweep.lab.training.recipe import Recipe
from skysweep.search.media.crops import crop_picture
from skysweep.vision.boxes import longer_sides
from skysweep.vision.detector import Detector
from skysweep.vision.opinion import FORMAT, NETWORK, SIDE_PX, SPEC, enlarged
from skysweep.vision.runtime import Processor
from skysweep.vision.types import OPINION_BACKBONE, SMALLEST_JUDGED_PX

HEAD = "opinion_head.json"

_SHIPPED_HEAD = Path(__file__).with_name(HEAD)
_DETECTOR_SCALE = 0.7
"""Frames are usually shrunk for the detector, while a candidate's picture keeps the camera's pixels."""
_WEAKEST_SCORES = 0.1, 0.25
_MOST_PEOPLE_A_CROP = 5
_STEP, _FEWEST_EACH_WAY = 8, 16
_PENALTY = 0.02


class OpinionNetwork(nn.Module):
    """From pictures of `SIDE_PX` to the log odds of a person in their middle third."""

    def __init__(self, backbone: str = OPINION_BACKBONE) -> None:
        super().__init__()
        self.backbone: Any = load_backbone(backbone).eval()
        self.head = nn.Linear(2 * self.backbone.config.hidden_size, 1)

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.as_tensor(self.head(self.features(pictures)))

    def features(self, pictures: Tensor) -> Tensor:
        """The whole picture's token, and the mean of those in its middle."""
        tokens = self.backbone(network_pixels(pictures)).last_hidden_state.float()
        cells = SIDE_PX // self.backbone.config.patch_size
        middle = slice(cells // 3, cells - cells // 3)
        grid = tokens[:, 1:].reshape(-1, cells, cells, self.backbone.config.hidden_size)
        return torch.cat([tokens[:, 0], grid[:, middle, middle].mean((1, 2))], 1)


def export_opinion(model_dir: Path, backbone: str = OPINION_BACKBONE, head: Path = _SHIPPED_HEAD) -> None:
    """Write the backbone, from the hub or a folder, with a head on it."""
    network = OpinionNetwork(backbone)
    weights = torch.tensor(json.loads(head.read_bytes())["weights"])
    if len(weights) != network.head.in_features + 1:
        raise InputError(f"{backbone}: not the size of {OPINION_BACKBONE}, which the head was trained on")
    network.head.load_state_dict({"weight": weights[None, :-1], "bias": weights[-1:]})
    example = {"pictures": torch.zeros(1, SIDE_PX, SIDE_PX, 3, dtype=torch.uint8)}
    model_dir.mkdir(parents=True, exist_ok=True)
    (model_dir / SPEC).write_text(json.dumps({"format": FORMAT}) + "\n", encoding="utf-8")
    export_onnx(network, example, ["log_odds"], model_dir / NETWORK)


def train_opinion(
    data_dir: Path, corpus: Corpus, recipe: Recipe, run: TrainingRun, detector_dir: Path | None
) -> int:
    """Gather the detector's true and false candidates for the minutes, fit the head, and say on how many."""
    if run.resume or (run.folder / HEAD).exists():
        raise InputError(
            f"{run.folder}: a second opinion is trained in one go, into a folder that holds none"
        )
    network = OpinionNetwork().to(run.device)
    detector = Detector(detector_dir, Processor(torch.get_num_threads()))
    # False candidates come from bare ground, since pasted decoys would teach it what pasting looks like.
    unpasted = Crops(corpus, replace(recipe, paste_share=0.0), Cutouts([], [], []))
    makers = unpasted, make_crops(data_dir, corpus, recipe)
    rng, rows = np.random.default_rng(recipe.seed), []
    waiting: tuple[list[Image], list[Image]] = [], []
    deadline = time.monotonic() + 60 * run.minutes
    with tqdm(unit=" candidates") as bar, torch.no_grad(), quickest_precision(run.device):
        while time.monotonic() < deadline:
            truth = len(waiting[1]) < len(waiting[0])
            waiting[truth].extend(_candidates(makers[truth](rng), detector, truth))
            if min(map(len, waiting)) >= _STEP:
                pictures = torch.from_numpy(np.stack([each.pop() for each in waiting for _ in range(_STEP)]))
                rows.append(network.features(pictures.to(run.device)).float().cpu().numpy())
                bar.update(2 * _STEP)
    if len(rows) * _STEP < _FEWEST_EACH_WAY:
        raise InputError(f"too few true and false candidates in {run.minutes:g} minutes: give it longer")
    features = np.concatenate(rows)
    truths = np.tile(np.repeat(np.array([0, 1], np.float32), _STEP), len(rows))
    mean, spread = features.mean(0), features.std(0) + 1e-6
    *slopes, offset = fit_log_odds((features - mean) / spread, truths, _PENALTY * len(truths), -np.inf, 6)
    weights = np.append(slopes / spread, offset - (slopes / spread) @ mean).round(6).tolist()
    run.folder.mkdir(parents=True, exist_ok=True)
    (run.folder / HEAD).write_text(json.dumps({"format": FORMAT, "weights": weights}) + "\n", "utf-8")
    export_opinion(run.folder, head=run.folder / HEAD)
    return len(truths)


def _candidates(crop: dict[str, Any], detector: Detector, truth: bool) -> list[Image]:
    image, labelled = crop["image"], crop["classes"] >= IGNORED
    found = detector(zoomed(image, _DETECTOR_SCALE))
    boxes = found.boxes / np.float32(_DETECTOR_SCALE)
    chosen = verdicts(boxes, crop["boxes"][labelled], crop["classes"][labelled]) == truth
    chosen &= (found.scores > _WEAKEST_SCORES[truth]) & (longer_sides(boxes) >= SMALLEST_JUDGED_PX)
    kept = boxes[chosen][:: max(chosen.sum() // _MOST_PEOPLE_A_CROP, 1) if truth else 1]
    return [enlarged(decode_picture(crop_picture(image, box), "crop")) for box in kept.tolist()]
