"""The training loop that every model shares: a time budget, averaged weights, checkpoints and a plot."""

import copy
import math
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from skysweep.core.errors import InputError
from skysweep.core.files import replacing

CHECKPOINT = "checkpoint.pt"
_REPORTS_A_RUN = 100
_CHECKPOINT_EVERY_S = 30.0
_WARM_UP_SHARE = 0.03

Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True)
class Schedule:
    """How long and how hard to train. The learning rate warms up, then falls to zero as the minutes end."""

    minutes: float
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    backbone_share: float = 1.0
    """The share of the learning rate for the part of the model that is named `backbone`."""


def pick_device(name: str = "auto") -> torch.device:
    """The device called `name`; `auto` is CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise InputError(f"device {name}: PyTorch finds no CUDA device")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` is a card that computes in bfloat16."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on the cards that have it, full precision elsewhere."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def read_checkpoint(run_dir: Path) -> dict[str, Any]:
    """A run's last checkpoint. `average` holds the weights to use, `notes` what `fit` was given to keep."""
    path = run_dir / CHECKPOINT
    if not path.is_file():
        raise InputError(f"{run_dir}: not a training run, as it has no {CHECKPOINT}")
    try:
        checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path}: not a checkpoint that PyTorch can read") from error
    return checkpoint


def fit(
    model: Model,
    losses: Callable[[Model], Mapping[str, Tensor]],
    schedule: Schedule,
    run_dir: Path,
    *,
    resume: bool = False,
    notes: Mapping[str, Any] | None = None,
) -> Model:
    """Train `model` until the minutes are spent, and return a running average of it, in evaluation mode.

    `losses` draws a batch and gives its named losses, whose sum is minimised; it is handed the average, for
    use as a teacher. With `resume`, the minutes already spent in `run_dir` count towards the budget.
    """
    average = copy.deepcopy(model).eval().requires_grad_(False)
    optimiser = _optimiser(model, schedule)
    spent_s, steps = 0.0, 0
    history: list[dict[str, float]] = []
    if resume:
        saved = read_checkpoint(run_dir)
        if saved["notes"] != dict(notes or {}):
            raise InputError(
                f"{run_dir}: this run trained another model, so it cannot be resumed as this one"
            )
        model.load_state_dict(saved["model"])
        average.load_state_dict(saved["average"])
        optimiser.load_state_dict(saved["optimiser"])
        spent_s, steps, history = saved["spent_s"], saved["steps"], saved["history"]
    elif (run_dir / CHECKPOINT).exists():
        raise InputError(f"{run_dir} already holds a run: pass --resume, or choose another folder")
    run_dir.mkdir(parents=True, exist_ok=True)

    def save() -> None:
        state = {"model": model, "average": average, "optimiser": optimiser}
        progress = {"spent_s": spent_s, "steps": steps, "history": history, "notes": dict(notes or {})}
        with replacing(run_dir / CHECKPOINT, private=False) as file:
            torch.save({name: part.state_dict() for name, part in state.items()} | progress, file)  # type: ignore[attr-defined]

    budget_s = schedule.minutes * 60
    started: float | None = None
    reported_s = saved_s = spent_s
    recent: list[Tensor] = []
    live, averaged = _floats(model), _floats(average)
    model.train()
    bar_format = "{l_bar}{bar}| {n:.0f}/{total:.0f} s{postfix}"
    with tqdm(total=budget_s, initial=min(spent_s, budget_s), bar_format=bar_format) as bar:
        while spent_s < budget_s:
            for group in optimiser.param_groups:
                group["lr"] = schedule.learning_rate * group.get("share", 1) * _rate(spent_s / budget_s)
            named = losses(average)
            parts = torch.stack([loss.float() for loss in named.values()])
            optimiser.zero_grad()
            parts.sum().backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(model.parameters(), 10.0)
            optimiser.step()
            steps += 1
            torch._foreach_lerp_(averaged, live, max(0.001, 9 / (steps + 8)))
            recent.append(parts.detach())
            # The first step compiles and tunes kernels, which would otherwise use up the warm-up.
            started = started or time.monotonic() - spent_s
            spent_s = time.monotonic() - started
            if spent_s - reported_s >= budget_s / _REPORTS_A_RUN or spent_s >= budget_s:
                means = dict(zip(named, torch.stack(recent).mean(0).tolist(), strict=True))
                if not math.isfinite(sum(means.values())):
                    raise InputError(f"training diverged at step {steps}: lower the learning rate")
                history.append({"minutes": spent_s / 60} | means)
                bar.set_postfix({"step": steps} | means, refresh=False)
                bar.update(min(spent_s, budget_s) - bar.n)
                reported_s, recent = spent_s, []
                if spent_s - saved_s >= _CHECKPOINT_EVERY_S:
                    save()
                    saved_s = spent_s
    save()
    _plot(history, run_dir / "losses.png")
    return average


def _optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    by_share: dict[float, list[Tensor]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            by_share[schedule.backbone_share if "backbone" in name else 1.0].append(parameter)
    groups = [
        {"params": [p for p in trained if (p.ndim > 1) == decays], "share": share, "weight_decay": decay}
        for share, trained in by_share.items()
        for decays, decay in ((True, schedule.weight_decay), (False, 0.0))
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, fused=True)


def _rate(progress: float) -> float:
    return min(1.0, 0.02 + progress / _WARM_UP_SHARE) * (1 + math.cos(math.pi * progress)) / 2


def _floats(model: nn.Module) -> list[Tensor]:
    return [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]


def _plot(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    minutes = [row["minutes"] for row in history]
    for name in list(history[-1])[1:]:
        axes.plot(minutes, [row.get(name, math.nan) for row in history], label=name)
    axes.set(xlabel="minutes", ylabel="loss", yscale="log")
    axes.legend()
    figure.savefig(path)
