"""Adds people to a view, and decoys that are pasted the same way, so that a seam proves nothing."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from skysweep.core.types import Image
from skysweep.lab.simulate.figures import Sun, draw_person
from skysweep.lab.simulate.noise import log_uniform
from skysweep.lab.simulate.pixels import as_image, interpolation_for, overlap_at
from skysweep.lab.training.clutter import PROP_PX, add_lamps, lump, machine, post
from skysweep.lab.training.cutouts import Cutouts
from skysweep.lab.training.views import TrainingView, object_size_px
from skysweep.vision.boxes import intersections
from skysweep.vision.types import Floats


class Paster:
    """Pastes cutouts and rendered figures as the class `person`."""

    def __init__(
        self, cutouts: Cutouts, person: int, background: Callable[[int, np.random.Generator], Image | None]
    ) -> None:
        """`background` gives a square of real pixels with nobody in it, or None, to make a decoy of."""
        self._cutouts, self._person, self._background = cutouts, person, background

    def __call__(self, view: TrainingView, rng: np.random.Generator) -> None:
        """Change `view` in place. Its new people share a sun, an angle of view and roughly a size."""
        sun, tilt_deg, size_px = Sun.random(rng), rng.uniform(0, 80), object_size_px(rng)
        light = float(np.clip(view.image[::8, ::8].mean() / 120, 0.35, 1.15))
        area = view.image.shape[0] * view.image.shape[1] / 256**2
        for _ in range(rng.poisson(7 * area)):
            decoy_px = size_px * log_uniform(rng, 0.45, 1.4)
            if (place := _free_place(view, decoy_px, rng)) is not None:
                decoy, angle_deg = self._decoy(rng)
                paste_cutout(view.image, decoy, place, decoy_px, angle_deg, light, sun, rng)
        if rng.random() < 0.15:
            add_lamps(view.image, rng)
        for _ in range(rng.poisson(3 * area)):
            if (place := _free_place(view, size_px, rng)) is None:
                continue
            for _ in range(1 if rng.random() < 0.7 else rng.integers(2, 4)):
                person_px = size_px * rng.uniform(0.85, 1.15)
                box = self._add_person(view, place, person_px, tilt_deg, light, sun, rng)
                view.add(box[None], np.array([self._person], np.int32))
                place = place + (box[2:] - box[:2]) * [rng.uniform(0.6, 1.4), rng.uniform(-0.5, 0.5)]

    def _add_person(
        self,
        view: TrainingView,
        place: Floats,
        size_px: float,
        tilt_deg: float,
        light: float,
        sun: Sun,
        rng: np.random.Generator,
    ) -> Floats:
        ground = view.image.copy() if rng.random() < 0.25 else None
        kind = rng.random()
        if kind < 0.4 and self._cutouts.aerial:
            cutout = self._cutouts.aerial[rng.integers(len(self._cutouts.aerial))]
            angle_deg = rng.uniform(0, 360) if tilt_deg < 40 else rng.normal(0, 6)
            if tilt_deg < 40 and self._cutouts.portraits and rng.random() < 0.5:
                self._add_silhouette(view.image, place, size_px, sun, rng)
                size_px = min(size_px, 40)
            box = paste_cutout(view.image, cutout, place, size_px, angle_deg, light, sun, rng)
        elif kind < 0.72 and self._cutouts.portraits:
            cutout = self._cutouts.portraits[rng.integers(len(self._cutouts.portraits))]
            # Seen from above, a standing person is shortened; one at any angle is lying down.
            lying = tilt_deg < 25
            rows = round(len(cutout) * rng.uniform(0.7 if lying else 0.55, 1))
            cutout = as_image(cv2.resize(cutout, (cutout.shape[1], rows)))
            angle_deg = rng.uniform(0, 360) if lying else rng.normal(0, 4)
            if not lying and rng.random() < 0.2:
                under_rider = place + np.array([0, 0.25 * size_px])
                paste_cutout(view.image, machine(rng), under_rider, 1.2 * size_px, 0, light, sun, rng)
            sun = sun._replace(elevation_deg=85) if lying else sun
            size_px = max(size_px, 22 * lying)
            box = paste_cutout(view.image, cutout, place, size_px, angle_deg, light, sun, rng)
        else:
            metres_per_pixel = min(1.3 / size_px, 0.055 if tilt_deg < 30 else 0.1)
            x, y = place.tolist()
            box = np.array(draw_person(view.image, x, y, metres_per_pixel, rng, tilt_deg=tilt_deg, sun=sun))
        if ground is not None:
            _half_hide(view.image, ground, box, rng)
        return box.astype(np.float32)

    def _add_silhouette(
        self, image: Image, feet: Floats, size_px: float, sun: Sun, rng: np.random.Generator
    ) -> None:
        """A standing person's shadow, which from above looks more like a person than they do."""
        shadow = self._cutouts.portraits[rng.integers(len(self._cutouts.portraits))].copy()
        shadow[..., :3] = 0
        shadow[..., 3] = shadow[..., 3] * max(sun.shadow, 0.3)
        length_px, away = min(size_px, 40) * rng.uniform(1.2, 2.6), math.radians(sun.azimuth_deg)
        middle = feet - length_px / 2 * np.array([math.sin(away), math.cos(away)], np.float32)
        paste_cutout(image, shadow, middle, length_px, sun.azimuth_deg, 0, sun._replace(shadow=0), rng)

    def _decoy(self, rng: np.random.Generator) -> tuple[Image, float]:
        """Something that is not a person, and the angle to paste it at."""
        kind, things = rng.random(), self._cutouts.things
        if kind < 0.2:
            return post(rng), rng.normal(0, 5)
        if kind < 0.32:
            return machine(rng), rng.normal(0, 10)
        if kind < 0.75 and things:
            return things[rng.integers(len(things))], rng.uniform(0, 360)
        return lump(self._background(PROP_PX, rng) if rng.random() < 0.5 else None, rng), rng.uniform(0, 360)


def _free_place(view: TrainingView, size_px: float, rng: np.random.Generator) -> Floats | None:
    place = rng.uniform(0, view.image.shape[1::-1]).astype(np.float32)
    reach = np.concatenate([place - 0.6 * size_px, place + 0.6 * size_px])[None]
    return None if intersections(reach, view.boxes).any() else place


def paste_cutout(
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
    lit = colours * (light * rng.uniform(0.65, 1.2)) + rng.uniform(0, 25)
    layer[..., :3] = np.minimum(lit, 255) * layer[..., 3:]
    size = [max(2, round(side * scale)) for side in cutout.shape[1::-1]]
    small = cv2.resize(layer, size, interpolation=interpolation_for(scale))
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
    window, part = overlap_at(image, x, y, 2 * reach)
    kept = (1 - np.float32(sun.shadow) * shadow[part]) * (1 - alpha[part])
    window[:] = np.clip(window * kept[..., None] + turned[part][..., :3] + 0.5, 0, 255)
    return np.array([x + left, y + top, x + left + width, y + top + height], np.float32)


def _half_hide(image: Image, ground: Image, box: Floats, rng: np.random.Generator) -> None:
    """Put the ground back over patches of the box, like leaves, or faintly over all of it, like mist."""
    x0, y0, x1, y1 = box.clip(0).astype(int)
    window, before = image[y0:y1, x0:x1], ground[y0:y1, x0:x1]
    if window.size and rng.random() < 0.45:
        share = rng.uniform(0.3, 0.7)
        window[:] = share * window + (1 - share) * before
    elif window.size:
        field = cv2.resize(rng.random((5, 5)), window.shape[1::-1])
        hidden = field < np.quantile(field, rng.uniform(0.1, 0.4))
        window[hidden] = before[hidden]
