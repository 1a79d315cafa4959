"""The second-stage network, and its training on the detector's own candidates."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from skysweep.lab.training.corpus import IGNORED, Corpus
from skysweep.lab.training.detector import TrainingRun, load_detector, make_crops, mirrored
from skysweep.lab.training.loop import fit, mixed_precision
from skysweep.lab.training.loss import cell_boxes, paired_overlaps
from skysweep.lab.training.network import NOISE_FLOOR_LEVELS
from skysweep.lab.training.pool import Batch, SamplePool
from skysweep.lab.training.recipe import Recipe
from skysweep.vision.verifier import CONTEXT, CROP_PX

BACKBONE = "convnext_atto.d2_in1k"
_PEAKS_A_CROP = 16


class VerifierNetwork(nn.Module):
    """From crops of 96 × 96 × 3 bytes to a logit each, and a box in crop sides from the crop's middle."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone: Any = timm.create_model(
            BACKBONE, pretrained=pretrained, num_classes=0, drop_path_rate=0.1
        )
        self.answer = nn.Linear(320 * (CROP_PX // 32) ** 2, 5)
        nn.init.zeros_(self.answer.weight)
        self.answer.bias = nn.Parameter(torch.tensor([0.0, -1.5, -2.5, 1.5, 2.5]))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.backbone.forward_features(normalise_crops(crops))
        normalised = functional.layer_norm(features.permute(0, 2, 3, 1), (320,))
        answer = self.answer(normalised.flatten(1)).float()
        return answer[:, 0], answer[:, 1:] / 10


def normalise_crops(crops: Tensor) -> Tensor:
    """Channels first and red first, without each crop's mean colour, and over its contrast."""
    pixels = crops.float().permute(0, 3, 1, 2)
    detail = pixels - pixels.mean((2, 3), keepdim=True)
    variance = (detail * detail).mean((1, 2, 3), keepdim=True)
    return (detail * torch.rsqrt(variance + NOISE_FLOOR_LEVELS**2)).flip(1)


def train_verifier(
    data_dir: Path, corpus: Corpus, recipe: Recipe, run: TrainingRun, detector_weights: Path
) -> None:
    """Train on what the detector in `detector_weights` proposes in the recipe's crops."""
    torch.manual_seed(recipe.seed)
    recipe = replace(recipe, batch=recipe.verifier_batch, learning_rate=recipe.verifier_learning_rate)
    detector = load_detector(detector_weights, len(corpus.classes)).eval().requires_grad_(False)
    network = VerifierNetwork(pretrained=not run.resume)
    run.place(detector)
    run.place(network)
    crops = make_crops(data_dir, corpus, recipe)
    with SamplePool(crops, run.batch(recipe), run.workers, run.device, recipe.seed) as pool:

        def losses(_: VerifierNetwork) -> dict[str, Tensor]:
            batch = mirrored(pool.draw())
            with mixed_precision(run.device):
                close_ups, truth, target_boxes = _examples(batch, *detector(batch["image"]))
                logits, boxes = network(close_ups)
            misfit = 1 - paired_overlaps(boxes * CROP_PX, target_boxes * CROP_PX)[1]
            return {
                "person": functional.binary_cross_entropy_with_logits(logits, truth),
                "boxes": (misfit * truth).sum() / truth.sum().clamp(min=1),
            }

        fit(network, losses, run.schedule(recipe), run.folder, resume=run.resume, notes={"model": "verifier"})


def _examples(batch: Batch, logits: Tensor, edges: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Close-ups of the strongest false candidates and of some true ones, each with its truth and its box."""
    best = logits.amax(1, keepdim=True)
    peaks = torch.where(best == functional.max_pool2d(best, 3, 1, 1), best, -30.0)
    strengths, cells = peaks.flatten(1).topk(_PEAKS_A_CROP)
    boxes = cell_boxes(edges).gather(1, cells[..., None].expand(-1, -1, 4))
    boxes = boxes + 0.04 * torch.randn_like(boxes) * (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)

    labels, classes = batch["boxes"][:, None], batch["classes"][:, None]
    overlap, owner = (paired_overlaps(boxes[:, :, None], labels)[0] * (classes >= 0)).max(2)
    middles = (boxes[..., :2] + boxes[..., 2:]) / 2
    points = middles[:, :, None]
    inside = ((points > labels[..., :2] - 2) & (points < labels[..., 2:] + 2)).all(3)
    false = (overlap < 0.25) & ~(inside & (classes == IGNORED)).any(2)

    def drawn(allowed: Tensor, preference: Tensor, count: int) -> Tensor:
        return (preference + torch.rand_like(preference) - 100 * ~allowed).flatten().topk(count).indices

    negatives = drawn(false, strengths, 3 * len(logits))
    chosen = torch.cat([negatives, drawn(overlap >= 0.25, strengths.clamp(max=-1), 2 * len(logits))])
    targets = batch["boxes"].gather(1, owner[..., None].expand(-1, -1, 4)).flatten(0, 1)[chosen]
    boxes, middles = boxes.flatten(0, 1)[chosen], middles.flatten(0, 1)[chosen]
    sides = CONTEXT * (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True).clamp(min=2)
    close_ups = cut_close_ups(batch["image"], chosen // _PEAKS_A_CROP, middles, sides)
    truth = ((overlap.flatten()[chosen] - 0.25) / 0.25).clamp(0, 1)
    return close_ups, truth, (targets - middles.repeat(1, 2)) / sides


def cut_close_ups(images: Tensor, which: Tensor, middles: Tensor, sides: Tensor) -> Tensor:
    """`vision.verifier.close_up` on the device, for squares in the images that `which` points to."""
    steps = (torch.arange(CROP_PX, device=images.device) + 0.5) / CROP_PX - 0.5
    offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2)
    grid = (middles[:, None, None] + offsets * sides[:, None, None]) * (2 / images.shape[1]) - 1
    pixels = images[which].permute(0, 3, 1, 2).float()
    sampled = functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)
    return sampled.permute(0, 2, 3, 1).round()
