"""Finds people in a picture, at the size given."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from skysweep.errors import InputError
from skysweep.vision.boxes import areas, distinct, joined, select
from skysweep.vision.runtime import NormalisingNetwork, model_file
from skysweep.vision.types import Detections, Enhancement, Floats, Image, Precision
from skysweep.vision.verifier import Verifier

STRIDE_PX = 4
"""The network answers for each square of this side."""

FORMAT = 1
_SIDE_MULTIPLE_PX = 16
_WEAKEST_PEAK_LOGIT = -1.5
_WEAKEST_SCORE = 0.01
_MOST_PEAKS = 1000


@dataclass(frozen=True)
class DetectorSpec:
    """What a detector was trained for, from the `detector.json` beside it."""

    classes: tuple[str, ...]
    metres_per_pixel: float
    """The ground resolution to scale frames to."""
    enhancement: Enhancement = "none"
    edge_filter: bool = False
    calibration: tuple[float, float] = (1.0, 0.0)
    """The slope and offset that turn the network's logit into the log odds that a box is right."""
    verification: tuple[float, float, float] | None = None
    """The same with a verifier: the slopes of the two logits, and the offset. None runs no verifier."""

    @classmethod
    def load(cls, model_dir: Path | None = None) -> "DetectorSpec":
        """The specification in `model_dir`, or the shipped one."""
        path = model_file("detector.json", model_dir)
        try:
            fields = json.loads(path.read_text(encoding="utf-8-sig"))
            if (found := fields["format"]) != FORMAT:
                raise InputError(
                    f"{path}: format {found}, but this version of Skysweep reads format {FORMAT}"
                )
            slope, offset = map(float, fields["calibration"])
            verification = None
            if fields.get("verification") is not None:
                first, second, shift = map(float, fields["verification"])
                verification = (first, second, shift)
            spec = cls(
                tuple(map(str, fields["classes"])),
                float(fields["metres_per_pixel"]),
                fields["enhancement"],
                bool(fields["edge_filter"]),
                (slope, offset),
                verification,
            )
        except KeyError as error:
            raise InputError(f"{path}: lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}: not a detector's specification: {error}") from error
        if spec.enhancement not in get_args(Enhancement):
            raise InputError(f"{path}: enhancement must be none, stretch, routed or unified")
        if not (spec.classes and spec.metres_per_pixel > 0 and slope > 0):
            raise InputError(f"{path}: needs a class, and a positive metres_per_pixel and calibration slope")
        return spec

    def save(self, model_dir: Path) -> None:
        """Write `detector.json`."""
        text = json.dumps({"format": FORMAT} | asdict(self), indent=2)
        (model_dir / "detector.json").write_text(text + "\n", encoding="utf-8")


class Detector:
    """Finds people of about 10 to 100 px. One thread at a time may call it."""

    def __init__(
        self, model_dir: Path | None = None, threads: int = 0, precision: Precision = "auto"
    ) -> None:
        self.spec = DetectorSpec.load(model_dir)
        self._network = NormalisingNetwork(model_file("detector.onnx", model_dir), threads, precision)
        self._verifier = Verifier(model_dir, threads, precision) if self.spec.verification else None

    def __call__(self, image: Image) -> Detections:
        """One box on each person, scored by the probability that it is one."""
        found = self.candidates(image)
        if self._verifier and self.spec.verification:
            first, second, offset = self.spec.verification
            logits, boxes = self._verifier(image, found)
            log_odds = first * found.scores + second * logits + offset
        else:
            slope, offset = self.spec.calibration
            boxes, log_odds = found.boxes, slope * found.scores + offset
        scored = Detections(boxes, (0.5 + 0.5 * np.tanh(log_odds / 2)).astype(np.float32), found.classes)
        return distinct(joined([select(scored, (scored.scores >= _WEAKEST_SCORE) & (areas(boxes) >= 4))]))

    def candidates(self, image: Image) -> Detections:
        """The first stage's boxes, with its logits as their scores."""
        height, width = image.shape[:2]
        below, beside = -height % _SIDE_MULTIPLE_PX, -width % _SIDE_MULTIPLE_PX
        padded = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        logits, edges = self._network(padded[None])
        return _peaks(logits[0], edges[0], width, height)


def _peaks(logits: Floats, edges: Floats, width: int, height: int) -> Detections:
    """The boxes at the local maxima of the best class's logit, with that logit as their score."""
    best = logits.max(axis=0)
    rows, columns = np.nonzero(
        (best > _WEAKEST_PEAK_LOGIT) & (best == cv2.dilate(best, np.ones((3, 3), np.uint8)))
    )
    strongest = np.argsort(-best[rows, columns], kind="stable")[:_MOST_PEAKS]
    rows, columns = rows[strongest], columns[strongest]
    centres = (np.stack([columns, rows, columns, rows], 1) + 0.5) * STRIDE_PX
    boxes = (centres + edges[:, rows, columns].T * [-1, -1, 1, 1]).clip(0, [width, height, width, height])
    classes = logits[:, rows, columns].argmax(axis=0).astype(np.int32)
    found = Detections(boxes.astype(np.float32), best[rows, columns], classes)
    return distinct(select(found, areas(found.boxes) >= 4))
