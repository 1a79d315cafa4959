"""What is fixed about a camera."""

from pydantic import BaseModel, ConfigDict, Field


class Optics(BaseModel):
    """The focal length and pitch stand in only where the telemetry has none."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    focal_35mm: float | None = Field(default=None, gt=1, lt=10_000)
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2 and k3, as OpenCV defines them."""
    centre_offset: tuple[float, float] = (0, 0)
    """From the middle of the picture to the optical axis, right and down, as shares of its longer side."""
    mount_pitch_deg: float | None = Field(default=None, ge=-180, le=90)
    """For a camera with no gimbal, which faces the way the aircraft does."""
