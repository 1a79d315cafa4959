"""A training recipe: which pictures to learn from, and how. Paths are relative to the data folder."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from skysweep.core.errors import InputError
from skysweep.lab.training.labels import read_yaml

_Settings = TypeVar("_Settings")


@dataclass(frozen=True)
class Dataset:
    """One folder of pictures. docs/reference/training.md describes each field."""

    path: str
    only: str = "*"
    share: float = 1.0
    labelled: bool = True
    extra_labels: str = ""
    thermal: bool = False
    turn_share: float = 0.3
    min_aspect: float = 0.0
    cut_out: Literal["nothing", "people", "things"] = "nothing"


@dataclass(frozen=True)
class Recipe:
    """docs/reference/training.md describes each field."""

    sources: tuple[Dataset, ...] = (Dataset("."),)
    held_out: tuple[str, ...] = ()
    calibration_share: float = 0.05
    cutouts: str = ""
    paste_share: float = 0.0
    weather_share: float = 0.5
    twin_weight: float = 0.0
    edge_filter: bool = False
    metres_per_pixel: float = 0.045
    crop_px: int = 256
    batch: int = 96
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    verifier_batch: int = 64
    verifier_learning_rate: float = 3e-4
    rtdetr_batch: int = 64
    rtdetr_learning_rate: float = 1e-3
    rtdetr_tile_px: int = 192
    compile: bool = False
    seed: int = 0


def read_recipe(path: Path) -> Recipe:
    """The recipe in a YAML file. A source's `extra_labels` is relative to that file."""
    recipe = _build(Recipe, read_yaml(path), str(path))
    batches = recipe.batch, recipe.verifier_batch, recipe.rtdetr_batch
    sides_px = recipe.crop_px, recipe.rtdetr_tile_px
    if not recipe.sources or min(batches) < 1 or any(side < 64 or side % 32 for side in sides_px):
        raise InputError(
            f"{path}: needs a source, batches of 1 or more, and crops and tiles of 64, 96, 128 px and so on"
        )
    if not all(source.share > 0 for source in recipe.sources):
        raise InputError(f"{path}: each source needs a share above 0")
    sources = tuple(
        replace(each, extra_labels=each.extra_labels and str(path.parent / each.extra_labels))
        for each in recipe.sources
    )
    return replace(recipe, sources=sources)


def _build(kind: type[_Settings], values: Any, where: str) -> _Settings:
    if not isinstance(values, dict):
        raise InputError(f"{where}: expected keys and values")
    hints = get_type_hints(kind)
    if unknown := [key for key in values if key not in hints]:
        raise InputError(f"{where}: unknown key {unknown[0]!r}; the keys are {', '.join(hints)}")
    if kind is Dataset and "path" not in values:
        raise InputError(f"{where}: a source needs a path")
    return kind(**{key: _checked(hints[key], value, f"{where}: {key}") for key, value in values.items()})


def _checked(kind: Any, value: Any, where: str) -> Any:
    if kind is Dataset:
        return _build(Dataset, value, where)
    if get_origin(kind) is tuple:
        if not isinstance(value, list):
            raise InputError(f"{where}: expected a list")
        return tuple(_checked(get_args(kind)[0], item, where) for item in value)
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{where}: expected one of {', '.join(get_args(kind))}, not {value!r}")
        return value
    if kind is float and isinstance(value, str):
        # YAML reads 1e-4 as text.
        with contextlib.suppress(ValueError):
            value = float(value)
    if type(value) not in ((int, float) if kind is float else (kind,)):
        raise InputError(f"{where}: expected {kind.__name__}, not {value!r}")
    if kind in (int, float) and not value >= 0:
        raise InputError(f"{where}: must not be negative")
    return value
