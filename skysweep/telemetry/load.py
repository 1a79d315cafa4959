"""Finds and reads the telemetry of a video or photo."""

from pathlib import Path

from skysweep.telemetry.record import Telemetry
from skysweep.telemetry.srt import find_srt, read_srt

__all__ = ["Telemetry", "load_telemetry"]


def load_telemetry(video: Path, log: Path | None = None) -> Telemetry:
    """Empty where there is none."""
    return read_srt(srt) if (srt := find_srt(video)) else Telemetry()
