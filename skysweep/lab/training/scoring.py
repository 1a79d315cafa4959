"""Scores detections against labels with pycocotools, in clear weather and in each bad one."""

import contextlib
import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from skysweep.core.types import Image
from skysweep.footage.video.files import read_picture
from skysweep.lab.simulate.weather import degrade
from skysweep.lab.training.labels import Labelled
from skysweep.vision.types import Detections

CLEAR = "clear"
HEAVY = (0.8, 1.0)
"""The strengths of heavy weather."""

_MOST_BOXES = 1000


@dataclass(frozen=True)
class AveragePrecision:
    """Average precision at an overlap of 0.5, and over 0.5 to 0.95; both are means over classes."""

    ap50: float
    ap: float
    ap50_by_class: dict[str, float]


def picture_in(
    picture: Labelled, condition: str, strengths: tuple[float, float] = HEAVY, seed: int = 0
) -> Image:
    """The picture in a condition. The weather depends only on the seed and the file's name."""
    image = read_picture(picture.path)
    if condition == CLEAR:
        return image
    rng = np.random.default_rng([seed, zlib.crc32(f"{picture.path.name} {condition}".encode())])
    return degrade(image, condition, rng.uniform(*strengths), rng)


def score(
    pictures: Sequence[Labelled], found: Sequence[Detections], classes: Sequence[str]
) -> AveragePrecision:
    """Score `found`, whose class indices point into `classes`. Labels of other classes are background."""
    truth, results = [], []
    for index, (picture, detections) in enumerate(zip(pictures, found, strict=True)):
        for box, name in zip(picture.boxes, picture.names, strict=True):
            if name in classes:
                truth.append(_annotation(index, box, classes.index(name)))
        for kind in range(len(classes)):
            truth += [_annotation(index, box, kind, iscrowd=1) for box in picture.ignored]
        columns = detections.boxes.tolist(), detections.classes.tolist(), detections.scores.tolist()
        for box, kind, chance in zip(*columns, strict=True):
            results.append(_annotation(index, box, kind, score=chance))
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = COCOeval(*(_coco(rows, len(pictures), len(classes)) for rows in (truth, results)), "bbox")
        scorer.params.maxDets = [_MOST_BOXES]
        scorer.params.areaRng, scorer.params.areaRngLbl = scorer.params.areaRng[:1], ["all"]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"][..., 0, 0]  # overlap × recall × class; −1 for a class with no label
    labelled = precision[0, 0] >= 0
    kinds = np.flatnonzero(labelled).tolist()
    by_class = {classes[kind]: float(precision[0, :, kind].mean()) for kind in kinds}
    ap50, ap = float(precision[0][:, labelled].mean()), float(precision[..., labelled].mean())
    return AveragePrecision(ap50, ap, by_class)


def _annotation(picture: int, box: Sequence[float], kind: int, **extra: float) -> dict[str, Any]:
    x0, y0, x1, y1 = box
    fields = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
    return {"image_id": picture, "category_id": kind} | fields | extra


def _coco(annotations: list[dict[str, Any]], pictures: int, classes: int) -> Any:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(pictures)],
        "categories": [{"id": index} for index in range(classes)],
        # The scorer takes an id of 0 to mean no match.
        "annotations": [annotation | {"id": index} for index, annotation in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
