"""Trains a weather-aware RT-DETR."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from skysweep.core.errors import InputError
from skysweep.lab.training.corpus import Corpus
from skysweep.lab.training.crops import Crops
from skysweep.lab.training.cutouts import Cutouts
from skysweep.lab.training.detector import TrainingRun, make_crops, mirrored
from skysweep.lab.training.loop import CHECKPOINT, fit, read_checkpoint
from skysweep.lab.training.pool import Maker, SamplePool
from skysweep.lab.training.recipe import Dataset, Recipe
from skysweep.lab.training.rtdetr import VARIANTS
from skysweep.lab.training.rtdetr.loss import detection_loss, perceptual_loss
from skysweep.lab.training.rtdetr.network import WeatherDetr
from skysweep.lab.training.rtdetr.start import describe, rebuild, starting_detr
from skysweep.vision.queries import with_stream

_TEACHER_SHARE = 0.5
_BACKBONE_RATE_SHARE, _FINE_TUNING_RATE_SHARE = 0.3, 0.2
_SAMPLES_HELD = 8192
_VALIDATION_BATCH, _MOST_VALIDATION_BATCHES = 8, 96


def load_variant(checkpoint: dict[str, Any]) -> WeatherDetr:
    """The averaged network of a run, in evaluation mode."""
    network = WeatherDetr(rebuild(checkpoint["notes"]["detr"]), checkpoint["notes"]["variant"])
    network.load_state_dict(checkpoint["average"])
    return network.eval()


def train_rtdetr(
    data_dir: Path,
    corpus: Corpus,
    recipe: Recipe,
    run: TrainingRun,
    variant: str,
    start: str | None,
    teacher_dir: Path | None,
    say: Callable[[str], object],
) -> WeatherDetr:
    """A student of `pl` starts as its teacher. With no `teacher_dir`, half of the minutes train one."""
    if teacher_dir and variant != "pl":
        raise InputError(f"only pl learns from a teacher, and this is {variant}")
    started = (run.folder / CHECKPOINT).exists()
    if started and not run.resume:
        raise InputError(f"{run.folder} already holds a run: pass --resume, or choose another folder")
    torch.manual_seed(recipe.seed)
    recipe = replace(
        recipe,
        batch=recipe.rtdetr_batch,
        crop_px=recipe.rtdetr_tile_px,
        learning_rate=recipe.rtdetr_learning_rate,
        twin_weight=(recipe.twin_weight or 1.0) if variant == "pl" else 0.0,
    )
    teacher = _read_plain(teacher_dir, corpus) if teacher_dir else None
    crops = make_crops(data_dir, corpus, recipe)

    def trained(name: str, stage: TrainingRun, teacher: WeatherDetr | None = None) -> WeatherDetr:
        if stage.resume:
            detr = rebuild(_rtdetr_checkpoint(stage.folder)["notes"]["detr"])
        elif earlier := teacher or (
            start and (Path(start) / CHECKPOINT).is_file() and _read_plain(Path(start), corpus)
        ):
            detr = copy.deepcopy(earlier.detr)
        else:
            detr = starting_detr(start, len(corpus.classes), say)
        return _fit(WeatherDetr(detr, name), teacher, crops, corpus.classes, recipe, stage)

    if variant == "pl" and not teacher:
        first = replace(run, folder=run.folder / "teacher", minutes=run.minutes * _TEACHER_SHARE)
        teacher = trained("plain", first)
        run = replace(run, minutes=run.minutes - first.minutes, resume=started)
    return trained(variant, run, teacher)


def validation_loss(network: WeatherDetr, corpus: Corpus, recipe: Recipe) -> float:
    """The detection loss on fixed crops of the pictures kept aside, so that variants can be compared."""
    aside = Corpus(corpus.classes, {Dataset("."): corpus.calibration}, [])
    unpasted = replace(recipe, crop_px=recipe.rtdetr_tile_px, paste_share=0.0, twin_weight=0.0)
    crops = Crops(aside, unpasted, Cutouts([], [], []))
    make, rng = _with_stream(crops, network.variant), np.random.default_rng(0)
    device, losses = next(network.parameters()).device, []
    with torch.no_grad():
        for _ in range(min(len(corpus.calibration), _MOST_VALIDATION_BATCHES)):
            made = default_collate([make(rng) for _ in range(_VALIDATION_BATCH)])
            batch = {name: values.to(device) for name, values in made.items()}
            losses.append(detection_loss(network, network.features(batch["image"]), batch).item())
    return float(np.mean(losses))


def _fit(
    network: WeatherDetr,
    teacher: WeatherDetr | None,
    crops: Crops,
    classes: tuple[str, ...],
    recipe: Recipe,
    run: TrainingRun,
) -> WeatherDetr:
    notes = {
        "model": "rtdetr",
        "variant": network.variant,
        "detr": read_checkpoint(run.folder)["notes"]["detr"] if run.resume else describe(network.detr),
        "classes": classes,
        "metres_per_pixel": recipe.metres_per_pixel,
        "tile_px": recipe.crop_px,
    }
    run.place(network.requires_grad_(True))
    if teacher:
        run.place(teacher.requires_grad_(False))
    torch.set_float32_matmul_precision("high" if run.device.type == "cuda" else "highest")
    make = _with_stream(crops, network.variant)
    with SamplePool(make, run.batch(recipe), run.workers, run.device, recipe.seed, _SAMPLES_HELD) as pool:

        def losses(_: WeatherDetr) -> dict[str, Tensor]:
            batch = mirrored(pool.draw())
            features = network.features(batch["image"])
            named = {"detection": detection_loss(network, features, batch)}
            if teacher:
                clear = teacher.features(batch["clear"])
                named["perceptual"] = perceptual_loss(features, clear, recipe.twin_weight)
            return named

        schedule = replace(run.schedule(recipe), backbone_share=_BACKBONE_RATE_SHARE)
        # Every model but our small one is pretrained, so it is only fine-tuned.
        if network.detr.config.backbone_config.model_type != "timm_backbone":
            schedule = replace(schedule, learning_rate=schedule.learning_rate * _FINE_TUNING_RATE_SHARE)
        return fit(network, losses, schedule, run.folder, resume=run.resume, notes=notes)


def _with_stream(crops: Crops, variant: str) -> Maker:
    def make(rng: np.random.Generator) -> dict[str, Any]:
        crop: dict[str, Any] = crops(rng)
        return crop | {"image": with_stream(crop["image"], VARIANTS[variant])}

    return make


def _rtdetr_checkpoint(run_dir: Path) -> dict[str, Any]:
    checkpoint = read_checkpoint(run_dir)
    if checkpoint["notes"].get("model") != "rtdetr":
        raise InputError(f"{run_dir}: not a run of `skysweep train rtdetr`")
    return checkpoint


def _read_plain(run_dir: Path, corpus: Corpus) -> WeatherDetr:
    checkpoint = _rtdetr_checkpoint(run_dir)
    notes = checkpoint["notes"]
    if VARIANTS[notes["variant"]] != "none" or tuple(notes["classes"]) != corpus.classes:
        raise InputError(
            f"{run_dir}: to teach or to start from, it must be a plain or pl run on the same classes"
        )
    return load_variant(checkpoint)
