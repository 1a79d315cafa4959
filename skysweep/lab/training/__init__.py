"""Training, evaluation and export. Only this package imports PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager

from skysweep.core.errors import ServiceError


@contextmanager
def train_extra() -> Iterator[None]:
    """Wrap imports of this package's modules, to say in one line what to install if they fail."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ServiceError(
            f"this command needs {error.name}: run `pip install '.[train]'` in the checkout"
        ) from error
