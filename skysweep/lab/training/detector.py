"""Trains the detector."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from skysweep.core.errors import InputError
from skysweep.lab.training.corpus import Corpus
from skysweep.lab.training.crops import Crops
from skysweep.lab.training.cutouts import load_cutouts
from skysweep.lab.training.loop import Schedule, fit, has_bfloat16, mixed_precision
from skysweep.lab.training.loss import detection_losses, relative_gap
from skysweep.lab.training.network import DetectorNetwork
from skysweep.lab.training.pool import Batch, SamplePool
from skysweep.lab.training.recipe import Recipe
from skysweep.vision import runtime
from skysweep.vision.weights import SHIPPED_MODELS

WEIGHTS = "detector.safetensors"
_CPU_BATCH = 8


@dataclass(frozen=True)
class TrainingRun:
    """Where, on what and for how long to train."""

    folder: Path
    minutes: float
    device: torch.device
    workers: int
    resume: bool = False

    def batch(self, recipe: Recipe) -> int:
        """A processor learns more from many small steps than from a few large ones."""
        return recipe.batch if self.device.type == "cuda" else min(recipe.batch, _CPU_BATCH)

    def schedule(self, recipe: Recipe) -> Schedule:
        """The recipe's learning rate, lowered with the batch."""
        rate = recipe.learning_rate * (self.batch(recipe) / recipe.batch) ** 0.5
        return Schedule(self.minutes, rate, recipe.weight_decay)

    def place(self, module: nn.Module) -> None:
        """Move a network to the device, in the memory layout in which convolutions run fastest."""
        module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def quickest_precision(device: torch.device) -> torch.autocast:
    """As `mixed_precision`, but also on the processors that have bfloat16. An export stays in 32 bits."""
    native = runtime.has_bfloat16() if device.type == "cpu" else has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=native and not torch.onnx.is_in_onnx_export())


def make_crops(data_dir: Path, corpus: Corpus, recipe: Recipe) -> Crops:
    if recipe.paste_share and "person" not in corpus.classes:
        raise InputError("paste_share pastes people, so the labels need a class named person")
    return Crops(corpus, recipe, load_cutouts(data_dir, corpus, recipe))


def detector_weights(name: str) -> Path:
    """The PyTorch weights of `shipped`, or of the exported detector in the folder `name`."""
    path = (SHIPPED_MODELS if name == "shipped" else Path(name)) / WEIGHTS
    if not path.is_file():
        raise InputError(f"{name}: not a folder with {WEIGHTS} in it, as `skysweep export` writes")
    return path


def load_detector(weights: Path, classes: int) -> DetectorNetwork:
    """A network with saved weights. With another number of classes, their layer starts afresh."""
    network = DetectorNetwork(classes)
    saved = load_file(weights)
    if len(saved["centres.bias"]) != classes:
        saved |= {f"centres.{name}": value for name, value in network.centres.state_dict().items()}
    network.load_state_dict(saved)
    return network


def train_detector(
    data_dir: Path, corpus: Corpus, recipe: Recipe, run: TrainingRun, start: Path | None
) -> None:
    """Train from the weights in `start`, or else from an ImageNet backbone."""
    torch.manual_seed(recipe.seed)
    classes = len(corpus.classes)
    network = load_detector(start, classes) if start else DetectorNetwork(classes, pretrained=not run.resume)
    run.place(network)
    crops = make_crops(data_dir, corpus, recipe)
    halved = has_bfloat16(run.device)

    def graded(images: Tensor, boxes: Tensor, kinds: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        with torch.autocast(run.device.type, torch.bfloat16, enabled=halved):
            features = network.features(edge_filtered(images) if recipe.edge_filter else images)
            logits, edges = network.head(features)
        return features, *detection_losses(logits, edges, boxes, kinds)

    grade = torch.compile(graded) if recipe.compile and run.device.type == "cuda" else graded
    with SamplePool(crops, run.batch(recipe), run.workers, run.device, recipe.seed) as pool:

        def losses(average: DetectorNetwork) -> dict[str, Tensor]:
            batch = mirrored(pool.draw())
            features, centres, boxes = grade(batch["image"], batch["boxes"], batch["classes"])
            pool.rate(batch, centres)
            named = {"centres": centres.sum(), "boxes": boxes.sum()}
            if recipe.twin_weight:
                with mixed_precision(run.device):
                    clear = average.features(batch["clear"])
                gaps = [relative_gap(*pair) for pair in zip(features[1:], clear[1:], strict=True)]
                named["twin"] = recipe.twin_weight * torch.stack(gaps).mean()
            return named

        notes = {
            "model": "detector",
            "classes": corpus.classes,
            "metres_per_pixel": recipe.metres_per_pixel,
            "edge_filter": recipe.edge_filter,
        }
        fit(network, losses, run.schedule(recipe), run.folder, resume=run.resume, notes=notes)


def mirrored(batch: Batch) -> Batch:
    """The batch with about half of its crops mirrored, so that a reused crop is not always the same."""
    side = batch["image"].shape[2]
    chosen = torch.rand(len(batch["image"]), 1, 1, device=batch["image"].device) < 0.5
    x0, y0, x1, y1 = batch["boxes"].unbind(2)
    boxes = torch.where(chosen, torch.stack([side - x1, y0, side - x0, y1], 2), batch["boxes"])
    names = {"image", "clear"} & {*batch}
    images = {name: torch.where(chosen[..., None], batch[name].flip(2), batch[name]) for name in names}
    return batch | images | {"boxes": boxes}


def edge_filtered(images: Tensor) -> Tensor:
    """The published edge filter, on the device: (11 × centre − the sum of the 3 × 3 pixels) ÷ 2."""
    pixels = images.permute(0, 3, 1, 2).float()
    mean = functional.avg_pool2d(pixels, 3, 1, 1, count_include_pad=False)
    return ((11 * pixels - 9 * mean) / 2).clamp(0, 255).permute(0, 2, 3, 1)
