"""Turns a training run into the files of a model folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from skysweep.core.errors import InputError
from skysweep.lab.training.detector import WEIGHTS
from skysweep.lab.training.export import export_onnx
from skysweep.lab.training.loop import read_checkpoint
from skysweep.lab.training.network import DetectorNetwork
from skysweep.lab.training.postures import PostureNetwork
from skysweep.lab.training.predictor import PredictorNetwork
from skysweep.lab.training.rtdetr import VARIANTS
from skysweep.lab.training.verifier import VerifierNetwork
from skysweep.vision.predictor import SIDE_PX
from skysweep.vision.queries import with_stream
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.verifier import CROP_PX


def export_run(run_dir: Path, model_dir: Path) -> str:
    """Write the model that `run_dir` trained into `model_dir`, and return which it is."""
    checkpoint = read_checkpoint(run_dir)
    exporters: dict[str, Callable[[dict[str, Any], Path], None]] = {
        "detector": _export_detector,
        "postures": partial(_export_for_crops, PostureNetwork, ["logits"]),
        "predictor": _export_predictor,
        "rtdetr": _export_rtdetr,
        "verifier": partial(_export_for_crops, VerifierNetwork, ["logits", "boxes"]),
    }
    kind = str(checkpoint["notes"].get("model"))
    if kind not in exporters:
        raise InputError(f"{run_dir}: trained none of {', '.join(exporters)}")
    exporters[kind](checkpoint, model_dir)
    return kind


def _export_detector(checkpoint: dict[str, Any], model_dir: Path) -> None:
    notes = checkpoint["notes"]
    network = DetectorNetwork(len(notes["classes"]))
    network.load_state_dict(checkpoint["average"])
    example = {"images": torch.zeros(1, 128, 128, 3, dtype=torch.uint8)}
    export_onnx(network, example, ["logits", "edges"], model_dir / "detector.onnx", {"images": [0, 1, 2]})
    weights = {name: each.half() if each.ndim > 1 else each for name, each in network.state_dict().items()}
    (model_dir / WEIGHTS).write_bytes(save(weights))
    spec = DetectorSpec(tuple(notes["classes"]), notes["metres_per_pixel"], edge_filter=notes["edge_filter"])
    spec.save(model_dir)


def _export_rtdetr(checkpoint: dict[str, Any], model_dir: Path) -> None:
    from skysweep.lab.training.rtdetr.train import load_variant  # `transformers` takes seconds to import.

    notes = checkpoint["notes"]
    classes, stream = tuple(notes["classes"]), VARIANTS[notes["variant"]]
    spec = DetectorSpec(classes, notes["metres_per_pixel"], tile_px=notes["tile_px"], stream=stream)
    export_queries(load_variant(checkpoint), spec, model_dir)


def export_queries(network: nn.Module, spec: DetectorSpec, model_dir: Path) -> None:
    """Write a detector of the DETR family, which gives each query's logits and its box in pixels."""
    assert spec.tile_px
    tile = with_stream(np.zeros((spec.tile_px, spec.tile_px, 3), np.uint8), spec.stream)
    example = {"images": torch.from_numpy(np.stack([tile, tile]))}
    export_onnx(network, example, ["logits", "boxes"], model_dir / "detector.onnx", {"images": [0]})
    spec.save(model_dir)


def _export_predictor(checkpoint: dict[str, Any], model_dir: Path) -> None:
    network = PredictorNetwork()
    network.load_state_dict(checkpoint["average"])
    example = {"images": torch.zeros(1, SIDE_PX, SIDE_PX, 3, dtype=torch.uint8)}
    export_onnx(nn.Sequential(network, nn.Sigmoid()), example, ["weather"], model_dir / "predictor.onnx")


def _export_for_crops(
    build: Callable[[], nn.Module], outputs: list[str], checkpoint: dict[str, Any], model_dir: Path
) -> None:
    network, path = build(), model_dir / f"{checkpoint['notes']['model']}.onnx"
    network.load_state_dict(checkpoint["average"])
    example = {"crops": torch.zeros(2, CROP_PX, CROP_PX, 3, dtype=torch.uint8)}
    export_onnx(network, example, outputs, path, {"crops": [0]})
