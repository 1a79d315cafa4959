"""Draws open country from straight above, north up: grass, tracks, rocks, bushes and trees."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.core.types import Image
from skysweep.lab.simulate.figures import SHADOW_TINT, Sun
from skysweep.lab.simulate.noise import clouds, log_uniform, resized, white_noise
from skysweep.lab.simulate.pixels import overlap_at
from skysweep.vision.types import Floats

# Blue, green, red.
_LUSH, _DRY, _HEATH = (64, 118, 94), (100, 152, 152), (54, 84, 72)
_SOIL, _GRAVEL, _STONE = (92, 120, 142), (146, 166, 180), (146, 152, 156)
_FOLIAGE = np.array([(56, 102, 70), (56, 116, 90), (56, 90, 62), (62, 122, 106)])
_CLEARING_M = 2.0


def _ramp(field: NDArray[np.floating], start: float, end: float) -> Floats:
    share: Floats = np.clip((field - start) / (end - start), 0, 1, dtype=np.float32)
    return share


class _Painter:
    def __init__(
        self, height: int, width: int, metres_per_pixel: float, rng: np.random.Generator, sun: Sun
    ) -> None:
        self.shape = (height, width)
        self.px_per_m = 1 / metres_per_pixel
        self.rng = rng
        self.sun = sun
        self.to_sun = sun.direction * (1, -1, 1)  # Rows run south.
        self.canvas: Floats = np.full((height, width, 3), self.varied(_LUSH), np.float32)
        self.tracks = np.zeros(self.shape, np.uint8)

    def varied(self, colour: Sequence[float], spread: float = 0.04) -> Floats:
        return np.asarray(colour * self.rng.normal(1, spread, 3) * self.rng.normal(1, spread), np.float32)

    def clouds(self, feature_m: float, octaves: int, shape: tuple[int, ...] | None = None) -> Floats:
        height, width = shape or self.shape
        return clouds(self.rng, height, width, feature_m * self.px_per_m, octaves)

    def cover(self, colour: Sequence[float], share: Floats) -> None:
        paint = cv2.repeat(np.tile(self.varied(colour), (1, self.shape[1], 1)), self.shape[0], 1)
        self.canvas = np.asarray(cv2.blendLinear(paint, self.canvas, share, 1 - share), np.float32)

    def relief(self, heights_px: Floats) -> Floats:
        """How much brighter than level ground the sun makes a surface."""
        slope_x, slope_y = (cv2.Sobel(heights_px, -1, x, 1 - x, scale=1 / 8) for x in (1, 0))
        x, y, z = self.to_sun.tolist()
        facing = np.maximum(z - slope_x * x - slope_y * y, 0) / np.sqrt(1 + slope_x**2 + slope_y**2)
        return np.asarray(1 + max(self.sun.shadow, 0.3) * (facing - z) * 1.2, np.float32)

    def paint_grass(self) -> None:
        tufts = self.clouds(0.55, 3)
        ragged = 0.22 * tufts + 0.25 * self.clouds(2.2, 2)
        dryness = self.clouds(24, 4) + self.rng.uniform(-0.6, 0.6)
        self.cover(_DRY, 0.85 * _ramp(dryness + ragged, -1, 1.6))
        self.cover(_HEATH, 0.7 * _ramp(self.clouds(10, 4) - 1.3 * ragged, 0.6, 1.4))
        self.cover(_SOIL, 0.75 * _ramp(0.6 * dryness + 0.7 * self.clouds(5, 3) + ragged, 1.3, 2))
        worn = self.lay_tracks()
        self.cover(_SOIL, 0.6 * _ramp(worn + 0.25 * ragged, 0.15, 0.5))
        bare = _ramp(worn + 0.3 * ragged, 0.45, 0.85)
        self.cover(_GRAVEL, 0.9 * bare)
        blades = white_noise(self.rng, self.shape)
        texture = self.relief(tufts * (0.022 * self.px_per_m)) - 1 + 0.03 * tufts
        texture += 0.15 * np.asarray(cv2.GaussianBlur(blades, (3, 3), 0.7), np.float32)
        self.canvas *= (1 + texture * (1 - 0.65 * bare))[..., None]

    def lay_tracks(self) -> Floats:
        """How worn the ground is, from 0 to 1, by a vehicle track and footpaths that wind across it."""
        middle = np.array(self.shape[::-1]) / 2
        reach_m = math.hypot(*middle) / self.px_per_m + 15
        along_m = np.arange(-reach_m, reach_m, 0.5)
        # Each stripe is an offset from the middle line, a width and a wear.
        vehicle = ((0, 2.6, 95), (-0.8, 0.65, 255), (0.8, 0.65, 255))
        for stripes in (vehicle, ((0, 0.7, 190),), ((0, 0.45, 130),)):
            across_m = self.rng.uniform(-0.45, 0.45) * reach_m + sum(
                bend_m * np.sin(along_m / (4 * bend_m) + self.rng.uniform(0, 7)) for bend_m in (5, 1.7)
            )
            heading = np.exp(1j * self.rng.uniform(0, math.pi))
            line = (along_m + 1j * across_m) * heading
            sideways = 1j * np.exp(1j * np.angle(np.gradient(line)))
            wear = np.zeros_like(self.tracks)
            for offset_m, width_m, level in stripes:
                stripe = (line + offset_m * sideways) * self.px_per_m
                points = (np.column_stack([stripe.real, stripe.imag]) + middle).astype(np.int32)
                cv2.polylines(wear, [points], False, (level,), math.ceil(width_m * self.px_per_m))
            np.maximum(self.tracks, wear, out=self.tracks)
        soft_px = math.ceil(0.4 * self.px_per_m)
        return _ramp(np.asarray(cv2.blur(self.tracks, (soft_px, soft_px)), np.float32), 0, 255)

    def scatter(self, per_hectare: float, cluster_m: float) -> list[tuple[int, int]]:
        """Pixels that gather in groves or outcrops."""
        height, width = self.shape
        cluster_cells = 48 * cluster_m * self.px_per_m / max(self.shape)
        density = 0.05 + _ramp(clouds(self.rng, 48, 48, cluster_cells, 2), 0, 1.5)
        expected = per_hectare * self.rng.uniform(0.6, 1.4) * height * width / self.px_per_m**2 / 1e4
        count = self.rng.poisson(expected)
        chosen = self.rng.choice(density.size, count, p=(density / density.sum()).ravel())
        cells = np.array(np.divmod(chosen, 48)) + self.rng.random((2, count))
        rows, columns = (cells / 48 * [[height], [width]]).astype(int).tolist()
        return list(zip(columns, rows, strict=True))

    def stamp(self, x: float, y: float, cover: Floats, paint: Floats | None) -> None:
        """Lay `paint`, or without it a shadow, centred on a pixel."""
        left, top = round(x - cover.shape[1] / 2), round(y - cover.shape[0] / 2)
        window, part = overlap_at(self.canvas, left, top, len(cover))
        share = cover[part][..., None]
        window += share * (-self.sun.shadow * SHADOW_TINT * window if paint is None else paint[part] - window)

    def raise_object(self, x: int, y: int, cover: Floats, paint: Floats, height_m: float) -> None:
        """An object whose widest part is `height_m` above the ground, and its shadow."""
        shift_x, shift_y = -self.to_sun[:2] / self.to_sun[2] * height_m * self.px_per_m
        shadow = cv2.GaussianBlur(cover, (0, 0), 0.6 + 0.015 * height_m * self.px_per_m)
        self.stamp(x + shift_x, y + shift_y, np.asarray(shadow, np.float32), None)
        self.stamp(x, y, cover, paint)

    def paint_rock(self, x: int, y: int, radius_m: float) -> None:
        radius_px = radius_m * self.px_per_m
        reach = math.ceil(1.6 * radius_px) + 2
        rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        # The lowest of several tilted planes makes a faceted boulder.
        angles = (np.arange(7) + self.rng.uniform(-0.35, 0.35, 7)) * (math.tau / 7) + self.rng.uniform(0, 7)
        inward = self.rng.uniform(0.55, 1.15, 7) * radius_px - np.multiply.outer(columns, np.cos(angles))
        inward -= np.multiply.outer(rows, np.sin(angles))
        facets = (inward * self.rng.uniform(0.6, 1.8, 7)).min(2)
        heights = np.minimum(facets, 0.5 * radius_px).astype(np.float32)
        rough = self.clouds(0.3, 3, heights.shape)
        heights += 0.012 * self.px_per_m * rough
        light = self.relief(heights) * (0.8 + 0.2 * _ramp(heights, 0, 0.3 * radius_px) + 0.06 * rough)
        stone = self.varied(_STONE, 0.015) * self.rng.uniform(0.8, 1.15)
        self.raise_object(x, y, _ramp(heights, -0.5, 0.7), light[..., None] * stone, 0.45 * radius_m)

    def paint_plant(self, x: int, y: int, radius_m: float) -> None:
        """A bush or a tree's crown: a dome of boughs, each a dome of leaves."""
        radius_px = radius_m * self.px_per_m
        reach = math.ceil(1.35 * radius_px) + 2
        rows, columns = np.mgrid[-1.35:1.35:48j, -1.35:1.35:48j]
        count = round(7 + 14 * radius_m)
        boughs = 0.85 * np.sqrt(self.rng.random(count)) * np.exp(1j * self.rng.uniform(0, math.tau, count))
        sizes = self.rng.uniform(1, 2, count) / math.sqrt(count) * 0.85
        inside = 1 - (np.abs((columns + 1j * rows)[..., None] - boughs) / sizes) ** 2
        tops = sizes * np.sqrt(np.abs(inside)) + 0.5 * (1 - np.abs(boughs) ** 2)
        domes = np.where(inside > 0, tops, 0).max(2)
        heights = resized(np.asarray(cv2.blur(domes, (3, 3)), np.float32), 2 * reach, 2 * reach)
        leaves = 0.7 * self.clouds(0.35, 2, heights.shape) + 0.7 * self.clouds(0.1, 1, heights.shape)
        cover = _ramp(np.minimum(heights, 0.3) * (1 + 0.45 * leaves), 0.1, 0.16)
        light = self.relief(heights * radius_px + 0.04 * self.px_per_m * leaves)
        light *= np.maximum(0.55 + 0.8 * heights + 0.16 * leaves, 0.2)
        colour = self.varied(self.rng.choice(_FOLIAGE), 0.03)
        self.raise_object(x, y, cover, light[..., None] * colour, radius_m * (0.4 if radius_m < 1.5 else 0.9))


def draw_ground(
    height: int,
    width: int,
    metres_per_pixel: float,
    rng: np.random.Generator,
    sun: Sun | None = None,
    clearings_px: Sequence[tuple[float, float]] = (),
) -> Image:
    """A picture of `height` × `width` pixels, with no rock or plant at the x, y points of `clearings_px`."""
    painter = _Painter(height, width, metres_per_pixel, rng, sun or Sun.random(rng))
    painter.paint_grass()
    for paint, per_hectare, cluster_m, radii_m in (
        (painter.paint_rock, 700, 12, (0.07, 0.2)),
        (painter.paint_rock, 130, 14, (0.25, 1.1)),
        (painter.paint_plant, 160, 16, (0.9, 1.6)),
        (painter.paint_plant, 50, 30, (2.0, 4.2)),
    ):
        for x, y in painter.scatter(per_hectare, cluster_m):
            radius_m = log_uniform(rng, *radii_m)
            room_px = (1.6 * radius_m + _CLEARING_M) / metres_per_pixel
            if not painter.tracks[y, x] and all(math.dist((x, y), spot) > room_px for spot in clearings_px):
                paint(x, y, radius_m)
    return np.clip(painter.canvas, 0, 255).astype(np.uint8)
