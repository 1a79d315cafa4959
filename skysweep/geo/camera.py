"""A pinhole camera over flat ground. Ground points are metres east and north of the spot below it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysweep.geo.earth import MAX_LATITUDE_DEG, Position
from skysweep.telemetry.pose import Pose

Points = NDArray[np.float64]

SENSOR_WIDTH_35MM = 34.6
"""The width of a 4:3 sensor with the diagonal of a 35 mm frame."""

MIN_HEIGHT_M = 3.0
"""Lower than this, the height above take-off says too little about the distance to the ground."""


@dataclass(frozen=True)
class Camera:
    """Pixels count from the picture's top left corner, x to the right and y down."""

    position: Position
    height_m: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    focal_px: float
    width_px: int
    height_px: int

    @classmethod
    def from_pose(cls, pose: Pose | None, width_px: int, height_px: int) -> "Camera | None":
        """The camera, or None where the pose lacks something that a position depends on."""
        if pose is None or pose.position is None or abs(pose.position.latitude) > MAX_LATITUDE_DEG:
            return None
        if pose.height_m is None or pose.yaw_deg is None or pose.pitch_deg is None or not pose.focal_35mm:
            return None
        if pose.height_m < MIN_HEIGHT_M:
            return None
        focal_px = pose.focal_35mm / SENSOR_WIDTH_35MM * max(width_px, height_px)
        angles = pose.yaw_deg, pose.pitch_deg, pose.roll_deg or 0.0
        return cls(pose.position, pose.height_m, *angles, focal_px, width_px, height_px)

    @cached_property
    def ground_to_pixel_matrix(self) -> Points:
        """The homography from (east_m, north_m, 1) to (x, y, 1) times the depth in metres."""
        yaw, pitch, roll = map(math.radians, (self.yaw_deg, self.pitch_deg, self.roll_deg))
        ahead = np.array([math.sin(yaw), math.cos(yaw), 0.0])
        level_right = np.array([math.cos(yaw), -math.sin(yaw), 0.0])
        up = np.array([0.0, 0.0, 1.0])
        forward = ahead * math.cos(pitch) + up * math.sin(pitch)
        level_down = ahead * math.sin(pitch) - up * math.cos(pitch)
        right = level_right * math.cos(roll) + level_down * math.sin(roll)
        down = level_down * math.cos(roll) - level_right * math.sin(roll)
        lens = np.array(
            [[self.focal_px, 0, self.width_px / 2], [0, self.focal_px, self.height_px / 2], [0, 0, 1]]
        )
        matrix: Points = lens @ np.array([right, down, forward]) * [1.0, 1.0, -self.height_m]
        return matrix

    def ground_to_pixel(self, ground_m: ArrayLike) -> Points:
        """Rows of x, y; NaN for ground behind the camera."""
        return _project(self.ground_to_pixel_matrix, ground_m)

    def pixel_to_ground(self, pixels: ArrayLike) -> Points:
        """Rows of east_m, north_m; NaN at and above the horizon."""
        return _project(np.linalg.inv(self.ground_to_pixel_matrix), pixels)

    def metres_per_pixel(self, pixels: ArrayLike) -> Points:
        """The size of a pixel across the line of sight, where it meets the ground; NaN for sky."""
        east, north, constant = self.ground_to_pixel_matrix[2]
        size_m: Points = (self.pixel_to_ground(pixels) @ [east, north] + constant) / self.focal_px
        return size_m

    @property
    def corners(self) -> Points:
        """The picture's corners in pixels, clockwise from top left."""
        return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * np.array([self.width_px, self.height_px], float)


def _project(matrix: NDArray[np.floating], points: ArrayLike) -> Points:
    projected = np.asarray(points, np.float64).reshape(-1, 2) @ matrix[:, :2].T + matrix[:, 2]
    result: Points = projected[:, :2] / np.where(projected[:, 2:] > 1e-9, projected[:, 2:], np.nan)
    return result
