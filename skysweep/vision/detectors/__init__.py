"""The kinds of detector. Each module here declares one as its `KIND`, and is found without being listed.

Triton's interpreter imports them all, and has only NumPy 1.26, OpenCV and OpenVINO.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.vision.engine import Engine
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.types import Detections

FindCandidates = Callable[[Sequence[Image]], list[Detections]]
"""Gives each picture's boxes in its own pixels, strongest first, with logits as their scores."""


class DetectorKind(NamedTuple):
    """A model folder is of this kind if the `kind` in its `detector.json` is the name of the module."""

    title: str
    load: Callable[[Path, DetectorSpec, Engine], FindCandidates]
    """Takes the path of `detector.onnx`."""
    recognises: Callable[[DetectorSpec], bool] = lambda spec: False
    """Whether a `detector.json` that names no kind is of this one."""


@cache
def all_kinds() -> dict[str, DetectorKind]:
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    return {name: importlib.import_module(f"{__name__}.{name}").KIND for name in names}


def kind_of(spec: DetectorSpec, path: Path) -> DetectorKind:
    """The kind that `spec` names, or else the one that recognises it. `path` is its file, for messages."""
    kinds = all_kinds()
    names = [spec.kind] if spec.kind else [name for name, kind in kinds.items() if kind.recognises(spec)]
    if len(names) != 1 or names[0] not in kinds:
        cause = f"unknown kind of detector {spec.kind!r:.60}" if spec.kind else "it needs a `kind`"
        raise InputError(f"{path}: {cause}: choose from {', '.join(kinds)}")
    return kinds[names[0]]
