"""What the stages need from whatever runs their networks: `runtime.Processor` or `cuda.Card`."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from numpy.typing import NDArray

from skysweep.vision.peaks import Peaks

Shape = tuple[int, ...]
Net = Callable[[NDArray[Any]], tuple[NDArray[Any], ...]]
"""From a batch to its outputs, in the order that the network declares them. For one thread at a time."""

T = TypeVar("T")

_FIXED_SHAPES = 12


class Engine(Protocol):
    @property
    def batch_pixels(self) -> int:
        """How many pixels are best given to a network at once."""
        ...

    def network(self, path: Path) -> Net: ...

    def normalising(self, path: Path) -> Net:
        """One that normalises contrast before its first convolution. Only what follows may run in 16 bits."""
        ...

    def peak_finder(self, path: Path) -> Callable[[NDArray[Any]], list[Peaks]]:
        """The detector, which normalises too."""
        ...


class Recurring(Generic[T]):
    """Compiles for the few shapes that keep coming, and for no more however many drones take turns."""

    def __init__(self, compile_for: Callable[[Shape], T]) -> None:
        self._compile_for = compile_for
        self._recent: deque[Shape] = deque(maxlen=8 * _FIXED_SHAPES)
        self._fixed: dict[Shape, T] = {}

    def get(self, shape: Shape) -> T | None:
        self._recent.append(shape)
        self._fixed = {each: compiled for each, compiled in self._fixed.items() if each in self._recent}
        if shape not in self._fixed and len(self._fixed) < _FIXED_SHAPES and self._recent.count(shape) > 2:
            self._fixed[shape] = self._compile_for(shape)
        return self._fixed.get(shape)
