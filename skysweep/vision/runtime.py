"""Runs one exported network on OpenVINO."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysweep.errors import InputError

# Importing OpenVINO reports to its makers unless this module is unavailable.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

SHIPPED_MODELS = Path(__file__).parent.parent / "weights"

# Never freed: a core leaves its signal stack installed when it goes, and the next Ctrl-C would crash.
CORE = openvino.Core()

# OpenVINO's first conversion of an array deadlocks if two threads make it at once.
openvino.Tensor(np.zeros(1, np.uint8), shared_memory=True)


def check_model_dir(model_dir: Path | None) -> None:
    """Refuse a folder with no model in it, where the shipped ones would silently stand in."""
    if model_dir is not None and not any((model_dir / file.name).is_file() for file in _shipped_files()):
        raise InputError(f"{model_dir}: not a folder with a model in it, as `skysweep export` writes")


def _shipped_files() -> list[Path]:
    return [file for file in SHIPPED_MODELS.iterdir() if not file.name.startswith("_")]


def model_file(name: str, model_dir: Path | None) -> Path:
    """A file from the user's model folder, or the shipped one where the folder has none of that name."""
    if model_dir is not None and (model_dir / name).is_file():
        return model_dir / name
    return SHIPPED_MODELS / name


class Network:
    """A compiled network. One thread at a time may call it."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        """Compile the ONNX or OpenVINO file at `path`; 0 `threads` means every core."""
        config = {
            "INFERENCE_NUM_THREADS": threads,
            # bfloat16, the default where there is one, rounds away the faint contrast of people in fog.
            "INFERENCE_PRECISION_HINT": "f32",
            # Pinned threads of several actors would pile up on the first cores.
            "ENABLE_CPU_PINNING": False,
        }
        try:
            self._request = CORE.compile_model(path, "CPU", config).create_infer_request()
        except RuntimeError as error:
            raise InputError(f"{path}: not a model that OpenVINO can read") from error

    def __call__(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """The outputs, in the order that the network declares them."""
        return tuple(self._request.infer(list(inputs), share_inputs=True).to_tuple())
