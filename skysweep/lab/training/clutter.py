"""Draws things that are not people: lumps, posts, lamps, machines, specks and relief."""

import math

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import clouds, log_uniform
from skysweep.vision.types import Floats

PROP_PX = 48


def _colour(rng: np.random.Generator) -> list[float]:
    tone = rng.uniform(10, 250) + rng.normal(0, rng.choice([6, 70]), 3)
    return [*tone.clip(0, 255).tolist(), 255]


def lump(texture: Image | None, rng: np.random.Generator) -> Image:
    """A stone, bush or box with an alpha channel, of `texture` or of two plain colours."""
    if texture is None:
        mix = cv2.resize(rng.random((3, 3)), (PROP_PX, PROP_PX))[..., None] * rng.random()
        texture = (np.array(_colour(rng)[:3]) * (1 - mix) + np.array(_colour(rng)[:3]) * mix).astype(np.uint8)
    corners = int(rng.integers(4, 12))
    angles = (np.arange(corners) + rng.uniform(-0.3, 0.3, corners) * (corners > 4) + 0.5) * math.tau / corners
    radii = rng.uniform(0.55 if corners > 4 else 0.97, 1, corners) * PROP_PX / 2
    outline = np.stack([np.cos(angles) * log_uniform(rng, 0.15, 1.0), np.sin(angles)], 1) * radii[:, None]
    alpha = np.zeros((PROP_PX, PROP_PX), np.uint8)
    cv2.fillPoly(alpha, [(outline + PROP_PX / 2).astype(np.int32)], (255,))
    return np.dstack([texture, alpha])


def post(rng: np.random.Generator) -> Image:
    """An upright bollard, cone, bin or signpost, plain or banded."""
    prop = np.zeros((PROP_PX, PROP_PX, 4), np.uint8)
    middle, colours = PROP_PX // 2, [_colour(rng), _colour(rng)]
    foot = log_uniform(rng, 1.5, 9) if rng.random() < 0.8 else rng.uniform(9, 15)
    tip = foot * (rng.uniform(0.15, 0.5) if rng.random() < 0.25 else 1)
    band_px, banded_to = rng.choice([3, 4, 6, 8, PROP_PX]), rng.uniform(0.4, 1.3) * PROP_PX
    lower = _colour(rng) if rng.random() < 0.4 else colours[0]
    for row in range(PROP_PX):
        half = round(tip + (foot - tip) * row / PROP_PX)
        prop[row, middle - half : middle + half] = colours[row // band_px % 2] if row < banded_to else lower
    if foot < 3 and rng.random() < 0.6:
        axes = rng.integers(4, 10, 2).tolist()
        cv2.ellipse(prop, (middle, axes[1]), axes, 0, 0, 360, _colour(rng), -1)
    shading = 1 - rng.uniform(-0.3, 0.3) * np.linspace(-1, 1, PROP_PX) * middle / max(foot, 4)
    prop[..., :3] = (prop[..., :3] * shading.clip(0.5, 1.4)[:, None]).clip(0, 255)
    return prop


def machine(rng: np.random.Generator) -> Image:
    """A parked two-wheeler seen from any side: wheels, struts, and glossy panels with glints."""
    prop = np.zeros((PROP_PX, PROP_PX, 4), np.uint8)
    heading, middle = rng.uniform(0, math.pi), np.array([PROP_PX / 2, PROP_PX * 0.6])
    along = np.array([math.cos(heading), 0.6 * math.sin(heading)]) * 15
    dark, paint, metal = [*[rng.uniform(10, 60)] * 3, 255], _colour(rng), [*[rng.uniform(110, 250)] * 3, 255]

    def point(position: float, height_px: float) -> list[int]:
        return [int(value) for value in middle + position * along - [0, height_px]]

    for end in (-1, 1):
        axes = (max(1, round(7 * abs(math.cos(heading)))), 7)
        cv2.ellipse(prop, point(end, 0), axes, 0, 0, 360, dark, int(rng.integers(1, 4)))
    for _ in range(rng.integers(0, 12)):
        colour = (dark, paint, paint, metal)[rng.integers(4)]
        centre = point(rng.uniform(-1, 1), rng.uniform(2, 12))
        cv2.ellipse(prop, centre, rng.integers(2, 7, 2).tolist(), rng.uniform(0, 180), 0, 360, colour, -1)
    for _ in range(rng.integers(4, 10)):
        start = point(rng.uniform(-1, 1), rng.uniform(0, 15))
        cv2.line(prop, start, (start + rng.integers(-8, 9, 2)).tolist(), (dark, metal)[rng.integers(2)], 1)
    return prop


def add_lamps(image: Image, rng: np.random.Generator) -> None:
    """Add a few lights or glints, single or in a row, each with its glow."""
    light = np.zeros(image.shape, np.uint8)
    for _ in range(rng.integers(1, 6)):
        centre, radius = rng.uniform(0, image.shape[1::-1]), log_uniform(rng, 1, 7)
        colour = (rng.uniform(60, 255) * rng.random(3) ** rng.choice([0.1, 1.5])).tolist()
        step = np.roll([radius * rng.uniform(2, 3.5), 0], rng.integers(2))
        for index in range(rng.integers(1, 4)):
            cv2.circle(light, (centre + index * step).astype(int).tolist(), round(radius), colour, -1)
    glow = cv2.blur(cv2.blur(light, (9, 9)), (7, 7))
    cv2.add(image, cv2.addWeighted(cv2.blur(light, (3, 3)), 1, glow, rng.uniform(0, 1.5), 0), image)


def add_specks(image: Image, rng: np.random.Generator) -> None:
    """Add faint mottling, with leaves and pebbles, which contrast normalisation would make striking."""
    height, width = image.shape[:2]
    marks = np.full((height, width, 3), 128, np.uint8)
    for _ in range(int(log_uniform(rng, 3, 40) * height * width / 256**2)):
        colour = (128 + rng.normal(4, 16) + rng.normal(0, 5, 3)).tolist()
        axes = np.ceil(log_uniform(rng, 1, 6) * rng.uniform(0.4, 1, 2)).astype(int).tolist()
        centre = rng.integers((width, height)).tolist()
        cv2.ellipse(marks, centre, axes, rng.uniform(0, 180), 0, 360, colour, -1)
    patches = clouds(rng, height, width, log_uniform(rng, 2, 12), 2)
    mottle = patches * np.float32(log_uniform(rng, 0.005, 0.05)) + 1
    speckled = cv2.addWeighted(image, 1, cv2.blur(marks, (2, 2)), 1, -128)
    image[:] = cv2.multiply(speckled, cv2.merge([mottle] * 3), dtype=cv2.CV_8U)


def add_relief(image: Image, rng: np.random.Generator) -> None:
    """Raise stones, tufts and hummocks from the ground and dent it, under a warm sun and a blue sky."""
    height, width = image.shape[:2]
    size_px = log_uniform(rng, 3, 13)
    mounds = np.zeros((height, width), np.float32)
    for _ in range(rng.poisson(log_uniform(rng, 6, 90) * height * width / 256**2)):
        centre, lift = rng.uniform(0, (width, height)), rng.uniform(0.4, 1) * rng.choice([1, 1, 1, -1])
        for _ in range(rng.integers(1, 4)):
            axes = np.ceil(size_px * log_uniform(rng, 0.3, 1.5) * rng.uniform(0.35, 1, 2)).astype(int)
            place = (centre + rng.normal(0, 0.6 * size_px, 2)).astype(int).tolist()
            cv2.ellipse(mounds, place, axes.tolist(), rng.uniform(0, 180), 0, 360, (lift,), -1)
    softened = cv2.GaussianBlur(mounds, (0, 0), rng.uniform(0.7, 2.2))
    rough = clouds(rng, height, width, rng.uniform(3, 9), 2)
    heights = softened + rough * (rng.uniform(0, 0.3) * softened + log_uniform(rng, 0.004, 0.05))
    towards = rng.uniform(0, math.tau)

    def rise(distance_px: float) -> Floats:
        shift = np.array([[1, 0, distance_px * math.cos(towards)], [0, 1, distance_px * math.sin(towards)]])
        ahead = cv2.warpAffine(heights, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(ahead - heights, np.float32)

    shadow_px = size_px * rng.uniform(0.3, 1.5)
    shaded = np.maximum(rise(shadow_px / 2) - 0.2, rise(shadow_px) - 0.4)
    sunlit = (1 - rng.uniform(2, 7) * rise(1)).clip(0, 2.5) * (1 - 6 * shaded).clip(0, 1)
    sun = rng.uniform(0.2, 0.7) * np.exp(rng.uniform(0, 0.5) * np.array([-1, 0, 0.7]))
    tint = np.exp(rng.normal(0, 0.5) + rng.normal(0, 0.1, 3)) - 1 if rng.random() < 0.6 else np.zeros(3)
    shares = cv2.merge([sunlit, softened.clip(0), np.ones_like(sunlit)])
    light = cv2.transform(shares, np.stack([sun, tint, 1 - sun], 1))
    if rng.random() < 0.45:
        # Sand, snow and mud have no pattern of their own.
        tone = (rng.uniform(30, 115) + rng.normal(0, 4, 3)).astype(np.uint8)
        image[:] = cv2.blur(image, (61, 61)) // 2 + tone
    image[:] = cv2.multiply(image, light, dtype=cv2.CV_8U)
