"""A camera with its lens. Directions are east, north and up."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysweep.geo.earth import MAX_LATITUDE_DEG, Position
from skysweep.geo.optics import Optics
from skysweep.geo.pose import Pose

Points = NDArray[np.float64]

SENSOR_WIDTH_35MM = 34.6
"""The width of a 4:3 sensor with the diagonal of a 35 mm frame."""

MIN_HEIGHT_M = 3.0
"""Lower than this, a height says too little about the distance to the ground."""

_PINHOLE = Optics()


@dataclass(frozen=True)
class Camera:
    """Pixels count from the picture's top left corner, x to the right and y down.

    "Ground" here is the level plane `height_m` below, in metres east and north of the spot under the camera.
    """

    position: Position
    height_m: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    focal_px: float
    width_px: int
    height_px: int
    optics: Optics = _PINHOLE

    @classmethod
    def from_pose(
        cls, pose: Pose | None, width_px: int, height_px: int, optics: Optics = _PINHOLE
    ) -> "Camera | None":
        """The camera, or None where the pose lacks something that a position depends on."""
        if pose is None or pose.position is None or abs(pose.position.latitude) > MAX_LATITUDE_DEG:
            return None
        if pose.height_m is None or pose.yaw_deg is None or pose.pitch_deg is None or not pose.focal_35mm:
            return None
        if pose.height_m < MIN_HEIGHT_M:
            return None
        focal_px = pose.focal_35mm / SENSOR_WIDTH_35MM * max(width_px, height_px)
        angles = pose.yaw_deg, pose.pitch_deg, pose.roll_deg or 0.0
        return cls(pose.position, pose.height_m, *angles, focal_px, width_px, height_px, optics)

    @cached_property
    def axes(self) -> Points:
        """The directions of the picture's right, of its bottom, and of the optical axis."""
        angles = list(map(math.radians, (self.yaw_deg, self.pitch_deg, self.roll_deg)))
        sin_yaw, sin_pitch, sin_roll = map(math.sin, angles)
        cos_yaw, cos_pitch, cos_roll = map(math.cos, angles)
        level = [
            [cos_yaw, -sin_yaw, 0.0],
            [sin_yaw * sin_pitch, cos_yaw * sin_pitch, -cos_pitch],
            [sin_yaw * cos_pitch, cos_yaw * cos_pitch, sin_pitch],
        ]
        axes: Points = np.array([[cos_roll, sin_roll, 0], [-sin_roll, cos_roll, 0], [0, 0, 1]]) @ level
        return axes

    @property
    def corners(self) -> Points:
        """The picture's corners in pixels, clockwise from top left."""
        width, height = self.width_px, self.height_px
        return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float64)

    def pixel_to_ray(self, pixels: ArrayLike) -> Points:
        """Rows of east, north and up, each of length 1."""
        rows = np.asarray(pixels, np.float64).reshape(-1, 2)
        flat = (rows - self._lens[:2, 2]) / self.focal_px
        if any(self.optics.distortion) and len(rows):
            flat = self._undistort(flat)
        rays: Points = flat @ self.axes[:2] + self.axes[2]
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        return rays

    def ray_to_pixel(self, rays: ArrayLike) -> Points:
        """Rows of x, y for directions of any length; NaN behind the camera."""
        seen = np.asarray(rays, np.float64).reshape(-1, 3) @ self.axes.T
        flat = seen[:, :2] / np.where(seen[:, 2:] > 1e-9, seen[:, 2:], np.nan)
        pixels: Points = self._distort(flat) * self.focal_px + self._lens[:2, 2]
        return pixels

    def pixel_to_ground(self, pixels: ArrayLike) -> Points:
        """Rows of east_m, north_m; NaN at and above the horizon."""
        rays = self.pixel_to_ray(pixels)
        ground_m: Points = rays[:, :2] * self.height_m / np.where(rays[:, 2:] < -1e-9, -rays[:, 2:], np.nan)
        return ground_m

    def ground_to_pixel(self, ground_m: ArrayLike) -> Points:
        """Rows of x, y; NaN for ground behind the camera."""
        rows = np.asarray(ground_m, np.float64).reshape(-1, 2)
        return self.ray_to_pixel(np.insert(rows, 2, -self.height_m, 1))

    @cached_property
    def ground_to_pixel_matrix(self) -> Points:
        """The homography from (east_m, north_m, 1) to (x, y, 1) times the depth. It ignores distortion."""
        matrix: Points = self._lens @ self.axes * [1.0, 1.0, -self.height_m]
        return matrix

    def metres_per_pixel(self, pixels: ArrayLike) -> Points:
        """The size of a pixel across the line of sight, where it meets the ground; NaN for sky."""
        east, north, constant = self.ground_to_pixel_matrix[2]
        size_m: Points = (self.pixel_to_ground(pixels) @ [east, north] + constant) / self.focal_px
        return size_m

    @cached_property
    def _lens(self) -> Points:
        right_px, down_px = np.multiply(self.optics.centre_offset, max(self.width_px, self.height_px))
        x, y = self.width_px / 2 + right_px, self.height_px / 2 + down_px
        return np.array([[self.focal_px, 0, x], [0, self.focal_px, y], [0, 0, 1]])

    def _distort(self, flat: Points) -> Points:
        if not any(self.optics.distortion) or not len(flat):
            return flat
        none, lens = np.zeros(3), np.array(self.optics.distortion)
        distorted, _ = cv2.projectPoints(np.insert(flat, 2, 1, 1), none, none, np.eye(3), lens)
        return np.asarray(distorted[:, 0], np.float64)

    def _undistort(self, seen: Points) -> Points:
        flat, limit = seen.copy(), 2 * np.abs(seen) + 0.01
        for _ in range(20):  # OpenCV's own inverse stops after five, short of the corners of a wide lens.
            flat = np.clip(flat + seen - self._distort(flat), -limit, limit)
        return flat
