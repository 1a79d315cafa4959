"""The telemetry formats. Each module here declares one as its `FORMAT`, and is found without being listed."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path

from skysweep.core.errors import InputError
from skysweep.footage.telemetry.record import TelemetryFormat, open_telemetry

_RECOGNISED_BYTES = 2**16


@cache
def all_formats() -> list[TelemetryFormat]:
    """In the order that messages list them: sidecar files, logs that are found beside a video, other logs."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    formats: list[TelemetryFormat] = [importlib.import_module(f"{__name__}.{name}").FORMAT for name in names]
    return sorted(formats, key=lambda each: (each.is_log, not each.found_beside))


def formats_of_kind(*, is_log: bool) -> list[TelemetryFormat]:
    return [each for each in all_formats() if each.is_log == is_log]


def suffixes_of(formats: list[TelemetryFormat]) -> list[str]:
    return sorted({suffix for each in formats for suffix in each.suffixes})


def titles_of(formats: list[TelemetryFormat]) -> str:
    """The titles as part of a sentence: "A, B or C"."""
    *others, last = (each.title for each in formats)
    return f"{', '.join(others)} or {last}" if others else last


def format_of(path: Path) -> TelemetryFormat | None:
    """The file's format, or None if no format has its suffix.

    The content is consulted only where formats share the suffix. Otherwise the one reader gets the file,
    since it can say best what is wrong with it.
    """
    candidates = [each for each in all_formats() if path.suffix.lower() in each.suffixes]
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    with open_telemetry(path) as file:
        start = file.read(_RECOGNISED_BYTES)
    marks = [each.recognise(start) for each in candidates]
    best = [each for each, count in zip(candidates, marks, strict=True) if count == max(marks)]
    if len(best) > 1:
        raise InputError(f"{path}: {'it could be' if max(marks) else 'not'} {titles_of(best)}")
    return best[0]
