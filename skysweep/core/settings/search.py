from pathlib import Path
from typing import Literal

from pydantic import Field

from skysweep.core.settings.section import Section


class SearchSettings(Section):
    look_interval_s: float = Field(1.0, ge=0.01, le=10)
    """The usual time between analysed frames. Clear, empty ground gets twice this."""
    looks_per_spot: int = Field(2, ge=1, le=20)
    """The fewest looks that a passing drone gives each spot. A weak sighting adds one."""
    min_score: float = Field(0.1, ge=0, lt=1)
    """The detector must give a box this score for it to be a sighting."""
    alert_confidence: float = Field(0.7, gt=0, lt=1)
    """The confidence at which an incident becomes an alert."""
    gps_error_m: float = Field(2.1, gt=0, le=50)
    """The standard deviation of a drone's position, on each axis."""
    compass_error_deg: float = Field(2.0, ge=0, le=45)
    """The standard deviation of the camera's heading."""


class TerrainSettings(Section):
    files: list[Path] = Field(default_factory=list)
    """GeoTIFF or SRTM `.hgt` files, or folders of them. Where they overlap, the finest is used."""
    datum: Literal["sea_level", "ellipsoid"] = "sea_level"
    """What their heights are measured from."""
    geoid_m: float | None = Field(None, ge=-110, le=90)
    """The height of sea level above the ellipsoid here, for telemetry in the other datum."""
