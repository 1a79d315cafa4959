"""A pose as JSON: posted to the API, and printed by `skysweep telemetry --json`."""

from typing import Annotated

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from skysweep.footage.telemetry.plausible import fix
from skysweep.geo.pose import Pose

_Latitude = Annotated[float | None, Field(ge=-90, le=90)]
_Longitude = Annotated[float | None, Field(ge=-180, le=180)]
_Altitude = Annotated[float | None, Field(ge=-5000, le=40_000)]
_Turn = Annotated[float | None, Field(ge=-360, le=360)]
_Pitch = Annotated[float | None, Field(ge=-180, le=180)]


class JsonPose(BaseModel):
    """Where a camera was and how it pointed. Null is unknown."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    time: AwareDatetime | None = Field(
        default=None, description="ISO 8601 with a zone, or Unix time. Left out, it is the time of arrival."
    )
    video_time_s: float | None = Field(default=None, description="Ignored; printed lines can be posted.")
    latitude: _Latitude
    longitude: _Longitude
    height_m: _Altitude = Field(default=None, description="Above the take-off point.")
    yaw_deg: _Turn = Field(default=None, description="Of the camera, clockwise from true north.")
    pitch_deg: _Pitch = Field(default=None, description="Of the camera: 0 is level, −90 straight down.")
    roll_deg: _Turn = Field(default=None, description="Of the camera, right side down.")
    focal_35mm: float | None = Field(default=None, ge=1, le=100_000, description="Zoom included.")
    sea_level_m: _Altitude = None
    ellipsoid_m: _Altitude = None
    stated_altitude_m: _Altitude = Field(default=None, description="Of unknown datum.")
    ground_sea_level_m: _Altitude = Field(default=None, description="In the middle of the picture.")
    aircraft_yaw_deg: _Turn = None
    gps_error_m: float | None = Field(default=None, ge=0, le=100_000, description="One sigma, each axis.")
    takeoff_latitude: _Latitude = None
    takeoff_longitude: _Longitude = None
    aircraft_pitch_deg: _Pitch = None
    aircraft_roll_deg: _Turn = None
    zoom: float | None = Field(default=None, ge=1, le=1000, description="Used without `focal_35mm`.")

    def to_pose(self, received_at: float) -> Pose:
        """The pose in Unix time, taken at `received_at` if it has no time of its own."""
        fields = self.model_dump(exclude={"time", "video_time_s"})
        for north, east in (("latitude", "longitude"), ("takeoff_latitude", "takeoff_longitude")):
            fields[north], fields[east] = fix(fields[north], fields[east])
        return Pose(self.time.timestamp() if self.time else received_at, **fields)
