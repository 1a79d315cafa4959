"""Flat ground at a place on Earth, with people at known positions, and what a camera sees of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.geo.camera import Camera
from skysweep.geo.earth import Position, offset_to_position, position_to_offset
from skysweep.lab.simulate.body import Body, random_body
from skysweep.lab.simulate.figures import Box, Sun, draw_body
from skysweep.lab.simulate.ground import draw_ground
from skysweep.lab.simulate.pixels import as_image

DEFAULT_CENTRE = Position(46.5586, 8.5614)
_SUN = Sun(azimuth_deg=140, elevation_deg=50, shadow=0.5)
_DRAWN_METRES_PER_PIXEL = 0.04
_MIP_LEVELS = 4


class DrawnPerson(NamedTuple):
    """Someone to draw, in metres from the scene's centre."""

    east_m: float
    north_m: float
    action: str | None = None
    """One of `body.ACTIONS`; random if None."""
    jacket: tuple[int, int, int] | None = None
    """Blue, green, red; random if None."""
    velocity_m_s: tuple[float, float] = (0.0, 0.0)
    """East and north. They are at their given place when the video starts."""
    swings_hz: float = 0.0
    """How often their limbs go to and fro, if they walk, run or wave."""

    def place_m(self, time_s: float) -> tuple[float, float]:
        return self.east_m + self.velocity_m_s[0] * time_s, self.north_m + self.velocity_m_s[1] * time_s


class SceneView(NamedTuple):
    """A clear picture, and the box of each drawn person in it by their index in the scene."""

    image: Image
    boxes: dict[int, Box]


def scatter_people(count: int, size_m: tuple[float, float], seed: int = 0) -> list[DrawnPerson]:
    """People spread over `size_m` (east, north) round the centre; every fourth is 1.5 m from the last."""
    rng = np.random.default_rng(seed)
    spots: list[complex] = []
    for index in range(count):
        if index % 4 == 3:
            spots.append(spots[-1] + 1.5 * np.exp(1j * rng.uniform(0, math.tau)))
            continue
        candidates = [complex(*spot) for spot in rng.uniform(-0.5, 0.5, (8, 2)) * size_m]
        spots.append(max(candidates, key=lambda spot: min((abs(spot - other) for other in spots), default=0)))
    return [DrawnPerson(float(spot.real), float(spot.imag)) for spot in spots]


@dataclass(frozen=True)
class Scene:
    """Any photo taken from straight above makes a scene; `draw_scene` needs none."""

    ground: Image
    """North up. Beyond its edges the ground is plain."""
    metres_per_pixel: float
    people: Sequence[DrawnPerson] = ()
    centre: Position = DEFAULT_CENTRE
    seed: int = 0
    """Decides what the people look like."""
    sun: Sun = _SUN

    def __post_init__(self) -> None:
        if not self.metres_per_pixel > 0:
            raise InputError(f"a scene's metres per pixel must be above 0, not {self.metres_per_pixel}")

    @property
    def positions(self) -> list[Position]:
        """Where the drawn people start."""
        return [offset_to_position(self.centre, person.east_m, person.north_m) for person in self.people]

    def view(self, camera: Camera, time_s: float = 0.0) -> SceneView:
        """What `camera` sees. People are drawn in its perspective; the ground has no relief."""
        if np.isnan(camera.pixel_to_ground(camera.corners)).any():
            raise InputError(
                f"a gimbal pitch of {camera.pitch_deg:.0f}° shows the sky, which is not simulated"
            )
        below_m = np.array(position_to_offset(self.centre, camera.position))
        image = self._ground_seen(camera, *below_m)
        # Raising a point by a metre moves it in the picture as lowering the camera does.
        lowered = replace(camera, height_m=camera.height_m - 1)
        boxes = {}
        spots_m = [np.array(person.place_m(time_s)) - below_m for person in self.people]
        # The farthest are drawn first, so that nearer people cover them.
        for index, spot_m in sorted(enumerate(spots_m), key=lambda item: -math.hypot(*item[1])):
            foot, east, north = camera.ground_to_pixel(spot_m + np.array([(0, 0), (1, 0), (0, 1)]))
            projection = (np.array([east, north, lowered.ground_to_pixel(spot_m)[0]]) - foot).T
            margin_px = min(3 * np.abs(projection).max(), camera.width_px)  # Unbounded beside the camera.
            if (foot > -margin_px).all() and (foot < camera.corners[2] + margin_px).all():
                body = self._body(index, time_s)
                x0, y0, x1, y1 = box = draw_body(image, body, foot[0], foot[1], projection, self.sun)
                if x0 < x1 and y0 < y1:
                    boxes[index] = box
        return SceneView(image, boxes)

    def _ground_seen(self, camera: Camera, east_m: float, north_m: float) -> Image:
        # Sampling a much finer photo directly would alias.
        shrink = camera.metres_per_pixel(camera.corners[2] / 2)[0] / self.metres_per_pixel
        level = int(np.clip(math.log2(shrink) + 0.3, 0, _MIP_LEVELS - 1))
        step_m = self.metres_per_pixel * 2**level
        west_m = (0.5 - self.ground.shape[1] / 2) * self.metres_per_pixel - east_m
        top_m = (self.ground.shape[0] / 2 - 0.5) * self.metres_per_pixel - north_m
        photo_to_ground = np.array([[step_m, 0, west_m], [0, -step_m, top_m], [0, 0, 1]])
        to_pixel_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        matrix = to_pixel_centres @ camera.ground_to_pixel_matrix @ photo_to_ground
        size, plain = (camera.width_px, camera.height_px), cv2.mean(self._mip_maps[-1])
        return as_image(cv2.warpPerspective(self._mip_maps[level], matrix, size, borderValue=plain))

    @cached_property
    def _mip_maps(self) -> list[Image]:
        levels = [self.ground]
        while len(levels) < _MIP_LEVELS:
            levels.append(as_image(cv2.pyrDown(levels[-1])))
        return levels

    def _body(self, index: int, time_s: float) -> Body:
        person, rng = self.people[index], np.random.default_rng((self.seed, index))
        heading_deg = math.degrees(math.atan2(*person.velocity_m_s)) if any(person.velocity_m_s) else None
        swing = math.cos(math.tau * person.swings_hz * time_s)
        return random_body(rng, person.action, person.jacket, heading_deg, swing)


def draw_scene(
    people: Sequence[DrawnPerson] = (),
    size_m: tuple[float, float] = (80, 80),
    centre: Position = DEFAULT_CENTRE,
    seed: int = 0,
) -> Scene:
    """Open country of `size_m` (east, north), in which nothing hides the people."""
    pixel_m = _DRAWN_METRES_PER_PIXEL
    width, height = (round(side_m / pixel_m) for side_m in size_m)
    if min(width, height) < 1:
        raise InputError(f"a scene cannot measure {size_m[0]} by {size_m[1]} m")
    clearings_px = [(width / 2 + one.east_m / pixel_m, height / 2 - one.north_m / pixel_m) for one in people]
    ground = draw_ground(height, width, pixel_m, np.random.default_rng(seed), _SUN, clearings_px)
    return Scene(ground, pixel_m, tuple(people), centre, seed)
