"""Runs one exported network on OpenVINO."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysweep.core.errors import InputError
from skysweep.core.types import Precision
from skysweep.vision.engine import Net, Shape, ShapeCache
from skysweep.vision.peaks import Peaks, find_peaks

# Importing OpenVINO reports to its makers unless this module is unavailable.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

# This is never freed, because a core leaves its signal stack installed, and the next Ctrl-C would crash.
CORE = openvino.Core()

# OpenVINO's first conversion of an array deadlocks if two threads make it at once.
openvino.Tensor(np.zeros(1, np.uint8), shared_memory=True)


def has_bfloat16() -> bool:
    """Whether this processor computes in bfloat16 itself."""
    return "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Network:
    """A compiled network. One thread at a time may call it."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        """Compile the ONNX or OpenVINO file at `path`; 0 `threads` means every core."""
        with _reading(path):
            self._request = _compile(CORE.read_model(path), threads)

    def __call__(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """The outputs, in the order that the network declares them."""
        return tuple(self._request.infer(list(inputs), share_inputs=True).to_tuple())


class NormalisingNetwork:
    """A compiled network that normalises its input's contrast before its first convolution.

    That part always runs in 32 bits, since bfloat16 rounds away people in fog; the rest need not.
    """

    def __init__(self, path: Path, threads: int = 0, precision: Precision = "auto") -> None:
        halved = precision == "auto" and has_bfloat16()
        with _reading(path):
            self._front, back = _split_at_first_convolution(CORE.read_model(path))
            self._back = _compile(back, threads, "bf16" if halved else "f32")
            self._any_shape = _compile(self._front, threads)
        self._threads = threads
        self._fixed = ShapeCache(self._compile_front)

    def __call__(self, images: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        front = self._fixed.get(images.shape) or self._any_shape
        normalised = front.infer([images], share_inputs=True, share_outputs=True)
        return tuple(self._back.infer([normalised[0]], share_inputs=True).to_tuple())

    def _compile_front(self, shape: Shape) -> Any:
        """Compiled for a fixed shape, the normalisation fuses into a single pass."""
        model = self._front.clone()
        model.reshape(list(shape))
        return _compile(model, self._threads)


@dataclass(frozen=True)
class Processor:
    """An `Engine`; 0 `threads` means every core."""

    threads: int = 0
    precision: Precision = "auto"
    batch_pixels: int = 2**17
    """A larger batch would not fit in the processor's cache."""

    def network(self, path: Path) -> Net:
        return Network(path, self.threads)

    def normalising(self, path: Path) -> Net:
        return NormalisingNetwork(path, self.threads, self.precision)

    def peak_finder(self, path: Path) -> Callable[[NDArray[Any]], list[Peaks]]:
        network = self.normalising(path)
        return lambda images: list(map(find_peaks, *network(images)))


EVERY_CORE = Processor()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, StopIteration) as error:
        raise InputError(f"{path}: not a model that OpenVINO can read") from error


def _compile(model: Any, threads: int, number_type: str = "f32") -> Any:
    config = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": number_type,
        # Pinned threads of several actors would pile up on the first cores.
        "ENABLE_CPU_PINNING": False,
    }
    return CORE.compile_model(model, "CPU", config).create_infer_request()


def _split_at_first_convolution(model: Any) -> tuple[Any, Any]:
    first = next(node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution")
    if (before := first.input_value(0).get_node()).get_type_name() == "Transpose":
        first = before  # The convolution reads channels last anyway, so this costs nothing on its side.
    cut = first.input_value(0)
    front = openvino.Model([cut], model.get_parameters()).clone()
    back_input = openvino.op.Parameter(cut.get_element_type(), cut.get_partial_shape())
    first.input(0).replace_source_output(back_input.output(0))
    return front, openvino.Model(model.get_results(), [back_input])
