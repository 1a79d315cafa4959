"""The settings: a module for each section. docs/reference/settings.md is their reference."""

from skysweep.core.settings.load import load_settings
from skysweep.core.settings.root import Settings
from skysweep.core.settings.section import available_cores

__all__ = ["Settings", "available_cores", "load_settings"]
