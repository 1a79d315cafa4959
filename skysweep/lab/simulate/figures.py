"""Draws people, shaded and with their shadows, into a picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.body import Body, Vector, random_body
from skysweep.lab.simulate.noise import clouds, resized
from skysweep.lab.simulate.pixels import interpolation_for
from skysweep.vision.types import Floats

Box = tuple[float, float, float, float]

# Figures are rendered about this large, then resampled: small ones come out anti-aliased, large ones cheap.
_CANVAS_PX = 72
SHADOW_TINT = np.array([0.86, 0.97, 1.0], np.float32)  # The sky keeps shadows blue.


class Sun(NamedTuple):
    """Where the light comes from, clockwise from north, and the share of it that a shadow takes away."""

    azimuth_deg: float
    elevation_deg: float
    shadow: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sun":
        """A sunny or an overcast day."""
        shadow = rng.uniform(0.35, 0.75) if rng.random() < 0.6 else rng.uniform(0, 0.2)
        return cls(rng.uniform(0, 360), rng.uniform(22, 75), shadow)

    @property
    def direction(self) -> Vector:
        """The unit vector east, north and up towards the sun."""
        azimuth, elevation = math.radians(self.azimuth_deg), math.radians(self.elevation_deg)
        level = math.cos(elevation)
        return np.array([level * math.sin(azimuth), level * math.cos(azimuth), math.sin(elevation)])


class _Patch(NamedTuple):
    """Capsules as seen through a window of the picture, each array capsules × canvas rows × columns."""

    left: int
    top: int
    width: int
    height: int
    along: Floats
    """How far along its capsule's axis a pixel lies, from 0 to 1."""
    across_x: Floats
    across_y: Floats
    """The pixel's offset from that axis, in radii."""


def _rasterise(ends_px: Vector, radii_px: Vector, canvas_px: int) -> _Patch:
    reach = radii_px[..., None] + 1.5
    left, top = (math.floor(edge) for edge in (ends_px - reach).min((0, 1)))
    right, bottom = (math.ceil(edge) for edge in (ends_px + reach).max((0, 1)))
    width, height = right - left, bottom - top
    zoom = min(4, max(canvas_px / max(width, height), 0.5))
    columns, rows = math.ceil(width * zoom), math.ceil(height * zoom)

    def each(values: Vector) -> Floats:
        return values.astype(np.float32)[:, None, None]

    x = (np.arange(columns, dtype=np.float32) + 0.5) * (width / columns) - each(ends_px[:, 0, 0] - left)
    y = (np.arange(rows, dtype=np.float32)[:, None] + 0.5) * (height / rows) - each(ends_px[:, 0, 1] - top)
    axis_x, axis_y = (each(part) for part in (ends_px[:, 1] - ends_px[:, 0]).T)
    length_squared = axis_x**2 + axis_y**2 + 1e-6
    along = np.clip(x * (axis_x / length_squared) + y * (axis_y / length_squared), 0, 1)
    radius = each(radii_px[:, 0]) + along * each(radii_px[:, 1] - radii_px[:, 0])
    across_x, across_y = (x - along * axis_x) / radius, (y - along * axis_y) / radius
    return _Patch(left, top, width, height, along, across_x, across_y)


def _composite(image: Image, patch: _Patch, cover: Floats, paint: Floats | None, blur_px: float) -> None:
    """Darken `image` by `cover` and add `paint`, both at canvas resolution."""
    x0, y0 = max(patch.left, 0), max(patch.top, 0)
    x1, y1 = min(patch.left + patch.width, image.shape[1]), min(patch.top + patch.height, image.shape[0])
    if x0 >= x1 or y0 >= y1:
        return

    def fitted(layer: Floats) -> Floats:
        method = interpolation_for(patch.height / layer.shape[0])
        smooth = cv2.GaussianBlur(resized(layer, patch.height, patch.width, method), (0, 0), blur_px)
        inside = np.s_[y0 - patch.top : y1 - patch.top, x0 - patch.left : x1 - patch.left]
        return np.asarray(smooth[inside], np.float32)

    window = image[y0:y1, x0:x1]
    if paint is None:
        mixed = window * (1 - fitted(cover)[..., None] * SHADOW_TINT)
    else:
        mixed = window * (1 - fitted(cover)[..., None]) + fitted(paint)
    window[:] = np.clip(mixed + 0.5, 0, 255)


def _shade(body: Body, patch: _Patch, axes: Vector, sun: Sun) -> tuple[Floats, Floats]:
    """Cover and colour of the nearest capsule at each pixel. `axes` point right, down and to the camera."""
    inside = 1 - patch.across_x**2 - patch.across_y**2
    bulge = np.sqrt(np.maximum(inside, 0))
    nearness = (body.ends_m @ axes[2]).astype(np.float32)[..., None, None]
    radii_m = body.radii_m.mean(1).astype(np.float32)[:, None, None]
    surface = nearness[:, 0] + patch.along * (nearness[:, 1] - nearness[:, 0]) + bulge * radii_m
    front = np.where(inside > 0, surface, -np.inf).argmax(0)

    def visible(values: Floats) -> Floats:
        return np.take_along_axis(values, front[None], 0).squeeze(0)

    cover = (visible(inside) > 0).astype(np.float32)
    normal = np.dstack([visible(patch.across_x), visible(patch.across_y), visible(bulge)]) @ axes
    heights_m = body.ends_m[front, 0, 2] + visible(patch.along) * np.diff(body.ends_m[..., 2])[front, 0]
    sunlit = np.maximum(normal @ sun.direction, 0)
    light = (1 - 0.7 * sun.shadow) * (0.8 + 0.25 * normal[..., 2]) + 1.1 * sun.shadow * sunlit
    light *= 0.8 + 0.2 * heights_m / heights_m.max()
    texture = np.random.default_rng(body.texture_seed)
    rows, columns = cover.shape
    light *= 1 + texture.uniform(0.04, 0.14) * clouds(texture, rows, columns, max(rows, columns) / 10, 2)
    paint = np.minimum((body.colours[front] + 8) * light[..., None], 255) * cover[..., None]
    return cover, paint.astype(np.float32)


def draw_body(image: Image, body: Body, x: float, y: float, projection: Vector, sun: Sun) -> Box:
    """Draw `body` on the ground at pixel `x`, `y`. Its box is cut to the picture and omits the shadow.

    `projection` is the 2 × 3 matrix from metres east, north and up to pixels right and down.
    """
    scales = np.linalg.norm(projection, axis=1)
    right, down = projection / scales[:, None]
    origin = np.array([x, y])
    radii_px = body.radii_m * scales.mean()

    ground_m = body.ends_m - body.ends_m[..., 2:] * sun.direction / sun.direction[2]
    shadow = _rasterise(ground_m @ projection.T + origin, radii_px, _CANVAS_PX * 2 // 3)
    shaded = np.asarray(sun.shadow * (shadow.across_x**2 + shadow.across_y**2 < 1).any(0), np.float32)
    _composite(image, shadow, shaded, None, blur_px=0.8)

    ends_px = body.ends_m @ projection.T + origin
    patch = _rasterise(ends_px, radii_px, _CANVAS_PX)
    cover, paint = _shade(body, patch, np.array([right, down, np.cross(down, right)]), sun)
    _composite(image, patch, cover, paint, blur_px=0.5)

    corners = [(ends_px - radii_px[..., None]).min((0, 1)), (ends_px + radii_px[..., None]).max((0, 1))]
    x0, y0, x1, y1 = np.clip(corners, 0, image.shape[1::-1]).ravel().tolist()
    return x0, y0, x1, y1


def draw_person(
    image: Image,
    x: float,
    y: float,
    metres_per_pixel: float,
    rng: np.random.Generator,
    *,
    action: str | None = None,
    tilt_deg: float | None = None,
    sun: Sun | None = None,
) -> Box:
    """Draw a random person on the ground at pixel `x`, `y`, and return the box as `draw_body` does.

    `tilt_deg` is the angle of view from straight down. Whatever is not given is drawn at random; pass one
    `tilt_deg` and one `sun` to make the people in a picture agree.
    """
    tilt_deg = rng.uniform(0, 70) if tilt_deg is None else tilt_deg
    projection = random_projection(metres_per_pixel, tilt_deg, rng)
    return draw_body(image, random_body(rng, action), x, y, projection, sun or Sun.random(rng))


def random_projection(metres_per_pixel: float, tilt_deg: float, rng: np.random.Generator) -> Vector:
    """What `draw_body` takes, for a view at `tilt_deg` from straight down."""
    # Under a camera that looks straight down people lean every way; in an oblique view they stand upright.
    roll = rng.uniform(-math.pi, math.pi) if tilt_deg < 30 else rng.normal(0, 0.12)
    tilt = math.radians(tilt_deg)
    rolled = np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]])
    tilted = np.array([[1, 0, 0], [0, -math.cos(tilt), -math.sin(tilt)]])
    return np.asarray(rolled @ tilted / metres_per_pixel)
