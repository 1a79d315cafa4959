"""Flight logs as Airdata exports them."""

from skysweep.footage.telemetry.csv_log import csv_format
from skysweep.footage.telemetry.spreadsheet import LENGTH, PLAIN, TIME, UTC_CLOCK

FORMAT = csv_format(
    "Airdata",
    {
        "time(millisecond)": ("time_s", TIME),
        "latitude": ("latitude", PLAIN),
        "longitude": ("longitude", PLAIN),
        "height_above_takeoff(feet)": ("height_m", LENGTH),
        "ascent(feet)": ("height_m", LENGTH),
        "altitude_above_seaLevel(feet)": ("sea_level_m", LENGTH),
        "gimbal_heading(degrees)": ("yaw_deg", PLAIN),
        "gimbal_pitch(degrees)": ("pitch_deg", PLAIN),
        "gimbal_roll(degrees)": ("roll_deg", PLAIN),
        "compass_heading(degrees)": ("aircraft_yaw_deg", PLAIN),
        "distance(feet)": ("home_distance_m", LENGTH),
        "isVideo": ("recording", PLAIN),
        "datetime(utc)": ("clock", UTC_CLOCK),
    },
)
