"""Skysweep finds people in fog, darkness and snow from a fleet of drones."""

import importlib
from typing import TYPE_CHECKING

from skysweep.core.errors import InputError, ServiceError, SkysweepError

if TYPE_CHECKING:
    from skysweep.vision.finder import Finder, Person, Result
    from skysweep.vision.types import Weather

__all__ = ["Finder", "InputError", "Person", "Result", "ServiceError", "SkysweepError", "Weather"]


def __getattr__(name: str) -> object:
    """Load the models' libraries on first use, so that commands without them start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("skysweep.vision.finder"), name)
