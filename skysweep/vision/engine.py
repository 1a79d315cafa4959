"""What the stages need from whatever runs their networks: `runtime.Processor` or `cuda.Gpu`."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from numpy.typing import NDArray

from skysweep.vision.peaks import Peaks

Shape = tuple[int, ...]
Net = Callable[[NDArray[Any]], tuple[NDArray[Any], ...]]
"""Takes a batch and gives the outputs in the order that the network declares. It is not thread-safe."""

T = TypeVar("T")

_FIXED_SHAPES = 12


class Engine(Protocol):
    @property
    def batch_pixels(self) -> int:
        """How many pixels are best given to a network at once."""

    def network(self, path: Path) -> Net: ...

    def normalising(self, path: Path) -> Net:
        """Loads a network that begins by normalising contrast, which must not run in 16 bits."""

    def peak_finder(self, path: Path) -> Callable[[NDArray[Any]], list[Peaks]]:
        """Loads the light detector, which normalises too, and gives each picture's peaks."""


class ShapeCache(Generic[T]):
    """Compiles a network for each of the few input shapes that recur, up to a limit."""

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
