"""Adds people to a view, and decoys that are pasted the same way, so that a seam proves nothing."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from skysweep.simulate.figures import Sun, draw_person
from skysweep.simulate.noise import log_uniform
from skysweep.training.views import View, object_size_px
from skysweep.vision.boxes import intersections
from skysweep.vision.types import Floats, Image

_DECOY_PX = 48


class Paster:
    """Pastes upright `portraits`, `aerial` cutouts and rendered figures as class `person`."""

    def __init__(
        self,
        portraits: Sequence[Image],
        aerial: Sequence[Image],
        person: int,
        background: Callable[[int, np.random.Generator], Image | None],
    ) -> None:
        """`background` gives a square of real pixels with nobody in it, or None, to make a decoy of."""
        self._portraits, self._aerial, self._person, self._background = portraits, aerial, person, background

    def __call__(self, view: View, rng: np.random.Generator) -> None:
        """Change `view` in place. Its new people share a sun, an angle of view and roughly a size."""
        sun, tilt_deg, size_px = Sun.random(rng), rng.uniform(0, 80), object_size_px(rng)
        light = float(np.clip(view.image[::8, ::8].mean() / 120, 0.35, 1.15))
        area = view.image.shape[0] * view.image.shape[1] / 256**2
        for _ in range(rng.poisson(5 * area)):
            decoy_px = size_px * log_uniform(rng, 0.4, 1.4)
            if (place := _free_place(view, decoy_px, rng)) is not None:
                _paste(view.image, self._decoy(rng), place, decoy_px, rng.uniform(0, 360), light, sun, rng)
        for _ in range(rng.poisson(2.5 * area)):
            place = _free_place(view, size_px, rng)
            for _ in range(0 if place is None else 1 if rng.random() < 0.75 else rng.integers(2, 4)):
                assert place is not None
                box = self._add_person(
                    view, place, size_px * rng.uniform(0.85, 1.15), tilt_deg, light, sun, rng
                )
                view.add(box[None], np.array([self._person], np.int32))
                place = place + (box[2:] - box[:2]) * [rng.uniform(0.75, 1.5), rng.uniform(-0.5, 0.5)]

    def _add_person(
        self,
        view: View,
        place: Floats,
        size_px: float,
        tilt_deg: float,
        light: float,
        sun: Sun,
        rng: np.random.Generator,
    ) -> Floats:
        ground = view.image.copy() if rng.random() < 0.15 else None
        kind = rng.random()
        if kind < 0.4 and self._aerial:
            cutout = self._aerial[rng.integers(len(self._aerial))]
            angle_deg = rng.uniform(0, 360) if tilt_deg < 40 else rng.normal(0, 6)
            box = _paste(view.image, cutout, place, size_px, angle_deg, light, sun, rng)
        elif kind < 0.72 and self._portraits:
            cutout = self._portraits[rng.integers(len(self._portraits))]
            # Seen from above, a standing person is shortened; one at any angle is lying down.
            lying = tilt_deg < 25
            rows = round(len(cutout) * rng.uniform(0.7 if lying else 0.55, 1))
            cutout = np.asarray(cv2.resize(cutout, (cutout.shape[1], rows)), np.uint8)
            angle_deg = rng.uniform(0, 360) if lying else rng.normal(0, 4)
            sun = sun._replace(elevation_deg=85) if lying else sun
            box = _paste(view.image, cutout, place, max(size_px, 22 * lying), angle_deg, light, sun, rng)
        else:
            metres_per_pixel = min(1.3 / size_px, 0.055 if tilt_deg < 30 else 0.1)
            x, y = place.tolist()
            box = np.array(draw_person(view.image, x, y, metres_per_pixel, rng, tilt_deg=tilt_deg, sun=sun))
        if ground is not None:
            _half_hide(view.image, ground, box, rng)
        return box.astype(np.float32)

    def _decoy(self, rng: np.random.Generator) -> Image:
        """A lump, a box or a post, of real texture or of one or two plain colours."""
        texture = self._background(_DECOY_PX, rng) if rng.random() < 0.6 else None
        if texture is None:
            tones = rng.uniform(10, 250, (2, 1)) + rng.normal(0, rng.choice([6, 55]), (2, 3))
            mix = cv2.resize(rng.random((3, 3)), (_DECOY_PX, _DECOY_PX))[..., None] * rng.uniform(0, 1.2)
            texture = (tones[0] * (1 - mix) + tones[1] * mix).clip(0, 255).astype(np.uint8)
        corners = int(rng.integers(4, 12))
        angles = (
            (np.arange(corners) + rng.uniform(-0.3, 0.3, corners) * (corners > 4) + 0.5) * math.tau / corners
        )
        radii = rng.uniform(0.55 if corners > 4 else 0.97, 1, corners) * _DECOY_PX / 2
        outline = np.stack([np.cos(angles) * log_uniform(rng, 0.15, 1.0), np.sin(angles)], 1) * radii[:, None]
        alpha = np.zeros((_DECOY_PX, _DECOY_PX), np.uint8)
        cv2.fillPoly(alpha, [(outline + _DECOY_PX / 2).astype(np.int32)], (255,))
        return np.dstack([texture, alpha])


def _free_place(view: View, size_px: float, rng: np.random.Generator) -> Floats | None:
    place = rng.uniform(0, view.image.shape[1::-1]).astype(np.float32)
    reach = np.concatenate([place - 0.6 * size_px, place + 0.6 * size_px])[None]
    return None if intersections(reach, view.boxes).any() else place


def _paste(
    image: Image,
    cutout: Image,
    place: Floats,
    size_px: float,
    angle_deg: float,
    light: float,
    sun: Sun,
    rng: np.random.Generator,
) -> Floats:
    """Blend `cutout` and its shadow in around `place`, and return its box."""
    scale = size_px / max(cutout.shape[:2])
    layer = cutout[:, :: rng.choice([1, -1])].astype(np.float32)
    colours = layer[..., rng.permutation(3) if rng.random() < 0.25 else slice(3)]
    layer[..., 3] /= 255
    layer[..., :3] = (
        np.minimum(colours * (light * rng.uniform(0.65, 1.2)) + rng.uniform(0, 25), 255) * layer[..., 3:]
    )
    size = [max(2, round(side * scale)) for side in cutout.shape[1::-1]]
    small = cv2.resize(layer, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    reach = math.ceil(1.4 * size_px) + 2
    matrix = cv2.getRotationMatrix2D((size[0] / 2 - 0.5, size[1] / 2 - 0.5), angle_deg, 1)
    matrix[:, 2] += reach - np.array(size) / 2
    turned = cv2.GaussianBlur(cv2.warpAffine(small, matrix, (2 * reach,) * 2), (3, 3), rng.uniform(0.2, 0.6))
    alpha = np.ascontiguousarray(turned[..., 3])
    left, top, width, height = cv2.boundingRect((alpha > 0.3).astype(np.uint8))
    # The shadow is the outline sheared about the feet, or about a line under a low or overhead sun.
    across, down = (sun.direction[:2] / sun.direction[2]).clip(-1, 1)
    feet = top + height
    shear = np.array([[1, across, -across * feet], [0, down, (1 - down) * feet]])
    if abs(angle_deg) > 20 or abs(down) < 0.15:
        shear = np.array([[1, 0, 0.25 * across * size_px], [0, 1, 0.25 * down * size_px]])
    shadow = cv2.blur(cv2.warpAffine(alpha, shear, (2 * reach,) * 2), (2, 2))
    x, y = (int(value) - reach for value in place)
    window = image[max(y, 0) : max(y + 2 * reach, 0), max(x, 0) : max(x + 2 * reach, 0)]
    part = np.s_[max(-y, 0) : max(-y, 0) + window.shape[0], max(-x, 0) : max(-x, 0) + window.shape[1]]
    kept = (1 - np.float32(sun.shadow) * shadow[part]) * (1 - alpha[part])
    window[:] = np.clip(window * kept[..., None] + turned[part][..., :3] + 0.5, 0, 255)
    return np.array([x + left, y + top, x + left + width, y + top + height], np.float32)


def _half_hide(image: Image, ground: Image, box: Floats, rng: np.random.Generator) -> None:
    """Put the ground back over patches of the box, as leaves and grass would."""
    x0, y0, x1, y1 = box.clip(0).astype(int)
    window = image[y0:y1, x0:x1]
    if window.size:
        field = cv2.resize(rng.random((5, 5)), window.shape[1::-1])
        hidden = field < np.quantile(field, rng.uniform(0.1, 0.4))
        window[hidden] = ground[y0:y1, x0:x1][hidden]
