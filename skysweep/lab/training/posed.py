"""Close-ups of people in a known posture: labelled real ones, pasted portraits and rendered figures."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.core.errors import InputError
from skysweep.core.types import Image
from skysweep.lab.simulate.body import random_body
from skysweep.lab.simulate.figures import Sun, draw_body, random_projection
from skysweep.lab.simulate.ground import draw_ground
from skysweep.lab.simulate.noise import log_uniform
from skysweep.lab.simulate.pixels import as_image, interpolation_for
from skysweep.lab.simulate.weather import CONDITIONS, degrade
from skysweep.lab.training.cameras import recoloured, recorded, through_lens
from skysweep.lab.training.corpus import IGNORED, Corpus, Picture
from skysweep.lab.training.paste import paste_cutout
from skysweep.vision.postures import posture_crop
from skysweep.vision.types import POSTURES, Floats

_ACTIONS = {
    "upright": ("standing", "walking", "running"),
    "sitting": ("sitting", "crouching"),
    "lying": ("lying",),
    "waving": ("waving",),
    "handshaking": ("handshaking",),
}
_SHARES = (0.29, 0.27, 0.28, 0.11, 0.05)
GROUP_SHARES = [
    share if name in ("sitting", "lying") else 1 - _SHARES[1] - _SHARES[2]
    for name, share in zip(POSTURES, _SHARES, strict=True)
]
"""For each posture, how often training shows someone on foot, sitting or lying."""
_SIZES_PX = (19, 80)
_CANVAS_SIZES = 2.4
_FULL_LENGTH = 1.9
_ENOUGH_REAL = 150
"""With fewer labels than this, a posture's real crops are drawn less often, or they would be memorised."""


def posture_of(name: str) -> int:
    """The index in `POSTURES` of a label, which names a posture or an action."""
    for index, posture in enumerate(POSTURES):
        if name.lower() in (posture, *_ACTIONS[posture]):
            return index
    known = dict.fromkeys(name for posture in POSTURES for name in (posture, *_ACTIONS[posture]))
    raise InputError(f"the class {name!r} is no posture or action: use {', '.join(known)}")


class PosedCrops:
    """Makes one training close-up a call."""

    def __init__(self, corpus: Corpus, portraits: Sequence[Image], weather_share: float) -> None:
        self._portraits, self._weather_share = portraits, weather_share
        self._real: list[list[tuple[Picture, Floats]]] = [[] for _ in POSTURES]
        postures = list(map(posture_of, corpus.classes))
        self._empty: list[Picture] = []
        for pictures in corpus.training.values():
            self._empty += [] if any(len(each.boxes) for each in pictures) else pictures
            for picture in pictures:
                for box, kind in zip(picture.boxes, picture.classes, strict=True):
                    if kind != IGNORED:
                        self._real[postures[kind]].append((picture, box))
        self._tall = [each for each in self._real[0] if _aspect(each[1]) > _FULL_LENGTH]
        self._busy = [picture for people in self._real for picture, _ in people]

    def __call__(self, rng: np.random.Generator) -> dict[str, NDArray[np.generic]]:
        posture, size_px = int(rng.choice(len(POSTURES), p=_SHARES)), log_uniform(rng, *_SIZES_PX)
        real = self._real[posture]
        if rng.random() < 0.5 * min(len(real) / _ENOUGH_REAL, 1) ** 0.5:
            picture, box = real[rng.integers(len(real))]
            # Only someone seen from the side has an up and a down.
            level = (POSTURES[posture] != "lying" and _aspect(box) > 1.4) or rng.random() < 0.3
            image, box = _real_view(picture, box, rng.normal(0, 7) if level else rng.uniform(0, 360), size_px)
        elif POSTURES[posture] == "lying" and self._tall and rng.random() < 0.35:
            # So few real people lie that, without these, whoever looked real would be called upright.
            image, box = _real_view(*self._tall[rng.integers(len(self._tall))], rng.uniform(30, 330), size_px)
        else:
            image, box = self._drawn(POSTURES[posture], size_px, rng)
        image = through_lens(recoloured(image, rng), rng)
        if rng.random() < self._weather_share:
            image = degrade(image, str(rng.choice(CONDITIONS)), rng.uniform(0.1, 0.8), rng)
        loose = box + rng.normal(0, 0.06, 4) * (box[2:] - box[:2]).max()
        crop = posture_crop(recorded(image, rng), loose.tolist())[:, :: rng.choice([1, -1])]
        colours = rng.permutation(3) if rng.random() < 0.3 else slice(3)
        return {"crop": np.ascontiguousarray(crop[..., colours]), "posture": np.array(posture)}

    def _drawn(self, posture: str, size_px: float, rng: np.random.Generator) -> tuple[Image, Floats]:
        image, sun = self._ground(round(_CANVAS_SIZES * size_px), rng), Sun.random(rng)
        if not (self._portraits and posture in ("upright", "lying") and rng.random() < 0.45):
            return image, draw_posture(image, posture, size_px, sun, rng)
        # Someone who faces a level camera looks as they would lying under one that looks down.
        portrait, lying = self._portraits[int(rng.integers(len(self._portraits)))], posture == "lying"
        rows = round(len(portrait) * rng.uniform(0.85 if lying else 0.55, 1))
        portrait = as_image(cv2.resize(portrait, (portrait.shape[1], rows)))
        angle_deg = rng.uniform(21, 339) if lying else rng.normal(0, 4)
        middle = np.full(2, len(image) / 2, np.float32)
        sun = sun._replace(elevation_deg=rng.uniform(70, 88)) if lying else sun
        return image, paste_cutout(image, portrait, middle, size_px, angle_deg, 1.0, sun, rng)

    def _ground(self, side_px: int, rng: np.random.Generator) -> Image:
        pictures = self._empty if rng.random() < 0.65 else self._busy
        if not pictures:
            return draw_ground(side_px, side_px, 0.04, rng)
        image = pictures[rng.integers(len(pictures))].image
        extent = min(round(side_px * log_uniform(rng, 0.5, 1.5)), *image.shape[:2])
        top, left = (rng.integers(side - extent + 1) for side in image.shape[:2])
        patch = image[top : top + extent, left : left + extent]
        return as_image(cv2.resize(patch, (side_px, side_px)))


def draw_posture(image: Image, posture: str, size_px: float, sun: Sun, rng: np.random.Generator) -> Floats:
    """Render someone of this size in the middle of `image`, with a partner if they shake hands."""
    heading_deg, action = rng.uniform(0, 360), str(rng.choice(_ACTIONS[posture]))
    body = random_body(rng, action, heading_deg=heading_deg, swing=rng.uniform(-1, 1))
    projection = random_projection(1.0, rng.uniform(0, 70), rng)
    joints = (body.ends_m @ projection.T).reshape(-1, 2)
    projection = projection * size_px / (np.ptp(joints, axis=0).max() + 0.16)
    middle = (body.ends_m @ projection.T).reshape(-1, 2)
    place = len(image) / 2 - (middle.min(0) + middle.max(0)) / 2
    ahead = np.array([math.sin(math.radians(heading_deg)), math.cos(math.radians(heading_deg)), 0])
    if posture == "handshaking":
        partner = random_body(rng, action, heading_deg=heading_deg + 180)
        draw_body(image, partner, *(place + projection @ ahead * rng.uniform(0.6, 0.72)), projection, sun)  # type: ignore[call-arg]
    elif rng.random() < 0.25:  # Without bystanders, any two people would be taken for a handshake.
        offset_m = np.append(rng.permutation([rng.uniform(0.6, 1.2), rng.uniform(-1, 1)]), 0)
        beside = offset_m * rng.choice([1, -1])
        draw_body(image, random_body(rng), *(place + projection @ beside), projection, sun)  # type: ignore[call-arg]
    return np.array(draw_body(image, body, place[0], place[1], projection, sun), np.float32)


def _aspect(box: Floats) -> float:
    return float((box[3] - box[1]) / (box[2] - box[0]))


def _real_view(picture: Picture, box: Floats, angle_deg: float, size_px: float) -> tuple[Image, Floats]:
    width, height = (box[2:] - box[:2]).tolist()
    reach = math.ceil(_CANVAS_SIZES * max(width, height))
    centre = ((box[:2] + box[2:]) / 2).tolist()
    patch = cv2.getRectSubPix(picture.image, (reach, reach), centre)
    side_px = round(_CANVAS_SIZES * size_px)
    patch = cv2.resize(patch, (side_px, side_px), interpolation=interpolation_for(side_px / reach))
    turn = cv2.getRotationMatrix2D(((side_px - 1) / 2,) * 2, angle_deg, 1)
    turned = cv2.warpAffine(patch, turn, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)
    halves = np.sqrt((np.array([width, height]) * side_px / reach / 2) ** 2 @ (turn[:, :2] ** 2).T)
    return np.asarray(turned, np.uint8), (side_px / 2 + np.concatenate([-halves, halves])).astype(np.float32)
