"""Trains one enhancer and exports it."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from skysweep.core.errors import InputError
from skysweep.lab.simulate.weather import CONDITIONS
from skysweep.lab.training.enhancers.detail_net import DetailNet
from skysweep.lab.training.enhancers.ffa_net import FfaNet, ThumbnailFfaNet, well_exposed
from skysweep.lab.training.enhancers.pairs import Batch, Pairs, read_folder
from skysweep.lab.training.enhancers.tiles import LIVE_SIDE, Enhancer, OnBytes
from skysweep.lab.training.enhancers.unified import TEACHERS, Unified, distillation_losses, teach
from skysweep.lab.training.enhancers.zero_dce import ZeroDce, zero_reference_losses
from skysweep.lab.training.export import export_onnx
from skysweep.lab.training.loop import Schedule, fit, pick_device, read_checkpoint
from skysweep.vision.enhancers import weights_name

_NETWORKS: dict[tuple[str, str], Callable[[], Enhancer]] = {
    ("dark", "published"): ZeroDce,
    ("dark", "live"): partial(ZeroDce, channels=16, curves=1, tile_px=LIVE_SIDE),
    ("fog", "published"): FfaNet,
    ("fog", "live"): partial(ThumbnailFfaNet, channels=16, blocks=2),
    ("snow", "published"): DetailNet,
    ("snow", "live"): partial(DetailNet, channels=32, blocks=2, guide_radius=2, tile_px=LIVE_SIDE),
    ("unified", "live"): Unified,
}
_CONDITIONS = {
    "dark": ("dark", "dark", "dark_fog"),
    "fog": ("fog",) * 4 + ("fog_snow", "dark_fog"),
    "snow": ("snow",),
    "unified": CONDITIONS,
}
_LEARNING_RATES = {"published": 1e-4, "live": 2e-3}


@dataclass(frozen=True, kw_only=True)
class Options:
    """As `skysweep train enhancer --help` describes them."""

    size: str
    minutes: float
    batch_size: int
    crop_px: int
    workers: int
    device: str
    seed: int
    resume: bool


def build_network(name: str, size: str) -> Enhancer:
    if (name, size) not in _NETWORKS:
        raise InputError(f"the {name} enhancer has no {size} size")
    return _NETWORKS[name, size]()


def _trained(name: str, out: Path) -> Enhancer:
    if not (out / name).is_dir():
        raise InputError(
            f"{out}: the unified enhancer learns from {', '.join(TEACHERS)}; train {name} there first"
        )
    checkpoint = read_checkpoint(out / name)
    network = build_network(name, checkpoint["notes"]["size"])
    network.load_state_dict(checkpoint["average"])
    return network.eval()


def _losses(name: str, network: Enhancer, teachers: dict[str, Enhancer], batch: Batch) -> dict[str, Tensor]:
    degraded, clear = (part.permute(0, 3, 1, 2) / 255 for part in (batch.degraded, batch.clear))
    if isinstance(network, ZeroDce):
        return zero_reference_losses(network, degraded)
    if name == "snow":
        return {"squared error": functional.mse_loss(network(degraded), clear)}
    if name == "fog":
        # Dark fog reaches this enhancer after Zero-DCE, for which a plain gain stands in.
        gain = 0.6 / degraded.mean((1, 2, 3), keepdim=True).clamp(min=0.01)
        was_dark = batch.present[:, TEACHERS.index("dark"), None, None, None]
        foggy = torch.where(was_dark, (degraded * gain).clamp(max=1), degraded)
        return {"absolute error": functional.l1_loss(network(foggy), well_exposed(clear))}
    taught = teach(teachers, degraded, batch.present)
    return distillation_losses(network(degraded), taught, well_exposed(clear))


def train_enhancer(name: str, folders: Sequence[Path], out: Path, options: Options) -> Path:
    """Train on the clear pictures in `folders`, keep the run in `out`/`name`, and return the ONNX file."""
    torch.manual_seed(options.seed)
    cv2.setNumThreads(0)  # Its thread pool would not survive the loader's fork.
    device = pick_device(options.device)
    # Gains of up to 100 would magnify TensorFloat's rounding into visible noise.
    torch.backends.cudnn.allow_tf32 = False
    network = build_network(name, options.size).to(device)
    teachers = {teacher: _trained(teacher, out).to(device) for teacher in TEACHERS if name == "unified"}
    rng = np.random.default_rng(options.seed)
    pictures = [read_folder(folder, rng) for folder in folders]
    pairs = Pairs(pictures, _CONDITIONS[name], options.batch_size, options.crop_px)
    batches = iter(DataLoader(pairs, None, num_workers=options.workers, pin_memory=device.type == "cuda"))

    def losses(_average: Enhancer) -> dict[str, Tensor]:
        batch = Batch(*(part.to(device, non_blocking=True) for part in next(batches)))
        return _losses(name, network, teachers, batch)

    schedule = Schedule(options.minutes, _LEARNING_RATES[options.size], weight_decay=1e-4)
    notes = {"enhancer": name, "size": options.size}
    trained = fit(network, losses, schedule, out / name, resume=options.resume, notes=notes)
    export_enhancer(trained, out / weights_name(name))
    return out / weights_name(name)


def export_enhancer(network: Enhancer, path: Path) -> None:
    """Write the file that `load_enhancer` runs, for pictures of any size."""
    example = torch.zeros((1, 64, 64, 3), dtype=torch.uint8)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Constant folding")  # Of the padding; OpenVINO folds it on loading.
        export_onnx(OnBytes(network), {"image": example}, ["enhanced"], path, {"image": (1, 2)})
