"""What the drone routes take and give."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from skysweep.footage.telemetry.dji_cloud import Lens
from skysweep.footage.transport.messages import Name
from skysweep.sources.registry import PUSH, SourceStatus


class NewDrone(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    id: Name
    video: str = PUSH
    """An rtsp://, rtmp://, srt:// or udp:// address, or `push`."""
    telemetry: str | None = None
    """A MAVLink udp:// or tcp:// address, or `dji`."""
    lens: Lens | None = None
    """With `dji`, the lens that is streamed."""
    camera: str | None = Field(None, max_length=200)
    focal_35mm: float | None = None
    mount_pitch_deg: float | None = None


class Links(SourceStatus):
    """A registered drone's addresses, without their secrets, and how they are doing."""

    video: str
    telemetry: str | None


class DroneEntry(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    id: str
    state: Literal["live", "silent", "ended", "waiting", "paused"]
    simulated: bool
    recording: str | None
    """The one last analysed."""
    silent_s: float
    last_frame: str | None
    """When the last frame analysed was captured."""
    latitude: float | None
    longitude: float | None
    height_m: float | None
    """Above take-off."""
    yaw_deg: float | None
    located: bool
    """Whether its last frame gave positions."""
    caveats: list[str]
    footprint: list[tuple[float, float]]
    trail: list[tuple[float, float]]
    weather: dict[str, float]
    frames_analysed: int
    gap_s: float
    """Video that was lost or could not be decoded: that ground was not searched."""
    video_time_s: float | None
    """Of the last frame analysed, in `recording`."""
    lag_s: float
    """From the packet log to the map, for its last live look."""
    deferred_s: float
    """Video that waits in the log to be analysed: that ground is not searched yet."""
    errors: int
    last_error: str | None
    source: Links | None
    """Null unless it is registered."""


class AddedDrone(DroneEntry):
    addresses: dict[str, str]
    """Those of `rtmp`, `srt` and `dji_pilot` that it has. They hold its key."""


class Accepted(BaseModel):
    accepted: int
