"""Cuts randomly scaled, turned and mirrored views out of labelled pictures."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.core.types import Image
from skysweep.lab.simulate.noise import log_uniform
from skysweep.lab.simulate.pixels import as_image
from skysweep.lab.training.corpus import IGNORED, Picture
from skysweep.vision.boxes import areas, longer_sides
from skysweep.vision.types import Floats

_MAX_ENLARGEMENT = 2.2


@dataclass
class TrainingView:
    """Pixels with their boxes and class indices."""

    image: Image
    boxes: Floats
    classes: NDArray[np.int32]

    def add(self, boxes: Floats, classes: NDArray[np.int32]) -> None:
        """Add boxes, cut to the view. One that is mostly outside becomes an ignored area."""
        cut = boxes.clip(0, np.tile(self.image.shape[1::-1], 2)).astype(np.float32)
        visible = areas(cut) / np.maximum(areas(boxes), 1e-6)
        classes = np.where(visible > 0.6, classes, IGNORED).astype(np.int32)
        shown = (visible > 0.1) | (areas(cut) > 100)
        self.boxes = np.concatenate([self.boxes, cut[shown]])
        self.classes = np.concatenate([self.classes, classes[shown]])


def blank_view(image: Image) -> TrainingView:
    return TrainingView(image, np.zeros((0, 4), np.float32), np.zeros(0, np.int32))


def object_size_px(rng: np.random.Generator) -> float:
    """A longer side to show an object at: mostly 14 to 60 px, which is what scaled frames hold."""
    return float(np.clip(rng.lognormal(math.log(29), 0.46), 11, 100))


def random_view(
    picture: Picture, width: int, height: int, turn_share: float, rng: np.random.Generator
) -> TrainingView:
    """A view of at most `width` × `height`; it is smaller where the scaled picture is."""
    image = picture.image
    size = np.array(image.shape[1::-1])
    objects = picture.boxes[picture.classes != IGNORED]
    # A small picture with nobody in it is a close-up, whose things must shrink to a person's size.
    scale = log_uniform(rng, 0.4, 1.9) if size.max() > 600 else log_uniform(rng, 0.2, 1.1)
    centre = rng.uniform(0, size)
    if len(objects):
        chosen = objects[rng.integers(len(objects))][None]
        scale = object_size_px(rng) / float(longer_sides(chosen)[0])
        if scale > _MAX_ENLARGEMENT:
            scale = rng.uniform(1, _MAX_ENLARGEMENT)
        if rng.random() < 0.7:
            centre = chosen.reshape(2, 2).mean(0) + rng.uniform(-0.45, 0.45, 2) * min(width, height) / scale
    quarter_turns = int(rng.integers(4)) if rng.random() < turn_share else 0
    wanted = np.array((height, width) if quarter_turns % 2 else (width, height))
    scales = scale * np.exp(rng.normal(0, 0.09) * np.array([1, -1]))
    extent = np.minimum(np.ceil(wanted / scales), size).astype(int)
    corner = np.clip(centre - extent / 2, 0, size - extent).astype(int)
    out = np.clip(np.round(extent * scales), 1, wanted).astype(int)
    window = image[corner[1] : corner[1] + extent[1], corner[0] : corner[0] + extent[0]]
    method = cv2.INTER_AREA if scale < (0.9 if rng.random() < 0.7 else 0.45) else cv2.INTER_LINEAR
    pixels = as_image(cv2.resize(window, out.tolist(), interpolation=method))
    boxes = (picture.boxes - np.tile(corner, 2)) * np.tile(out / extent, 2)
    if rng.random() < 0.4:
        pixels, boxes = _tilted(pixels, boxes, rng.normal(0, 8 if len(objects) else 25))
    for _ in range(quarter_turns):
        boxes = boxes[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, pixels.shape[1], 0, pixels.shape[1]]
        pixels = as_image(cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE))
    view = blank_view(pixels)
    view.add(boxes.astype(np.float32), picture.classes)
    return view


def _tilted(image: Image, boxes: Floats, angle_deg: float) -> tuple[Image, Floats]:
    height, width = image.shape[:2]
    middle = np.array([width, height]) / 2
    matrix = cv2.getRotationMatrix2D((middle - 0.5).tolist(), angle_deg, 1)
    turned = cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2 - middle) @ matrix[:, :2].T + middle
    # A person fills a box about as an ellipse does; turning the corners would loosen it.
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    return np.asarray(turned, np.uint8), np.hstack([centres - halves, centres + halves]).astype(np.float32)
