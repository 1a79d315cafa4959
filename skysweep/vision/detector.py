"""Finds people in a picture, at the size given."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from numpy.typing import NDArray

from skysweep.core.errors import InputError
from skysweep.core.types import Enhancement, Image
from skysweep.vision.boxes import areas, distinct, joined, select
from skysweep.vision.engine import Engine
from skysweep.vision.peaks import Peaks
from skysweep.vision.queries import Stream, TiledQueries
from skysweep.vision.runtime import EVERY_CORE, model_file
from skysweep.vision.types import Detections, Floats
from skysweep.vision.verifier import Verifier

STRIDE_PX = 4
"""The network answers for each square of this side."""

FORMAT = 1
_SIDE_MULTIPLE_PX = 16
_WEAKEST_SCORE = 0.01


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
    tile_px: int | None = None
    """The side of the only picture that a detector of the DETR family takes. None for the light detector."""
    stream: Stream = "none"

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
                None if fields.get("tile_px") is None else int(fields["tile_px"]),
                fields.get("stream", "none"),
            )
        except KeyError as error:
            raise InputError(f"{path}: lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}: not a detector's specification: {error}") from error
        if spec.enhancement not in get_args(Enhancement):
            raise InputError(f"{path}: enhancement must be none, stretch, routed or unified")
        if spec.stream not in get_args(Stream) or (spec.tile_px is not None and spec.tile_px < 32):
            raise InputError(f"{path}: stream must be none, enhanced or fog_density, and tile_px 32 or more")
        if not (spec.classes and spec.metres_per_pixel > 0 and slope > 0):
            raise InputError(f"{path}: needs a class, and a positive metres_per_pixel and calibration slope")
        return spec

    def save(self, model_dir: Path) -> None:
        """Write `detector.json`."""
        text = json.dumps({"format": FORMAT} | asdict(self), indent=2)
        (model_dir / "detector.json").write_text(text + "\n", encoding="utf-8")


class Detector:
    """Finds people of about 10 to 100 px. One thread at a time may call it."""

    def __init__(self, model_dir: Path | None = None, engine: Engine = EVERY_CORE) -> None:
        self.spec = DetectorSpec.load(model_dir)
        path, spec = model_file("detector.onnx", model_dir), self.spec
        weakest_logit = (math.log(_WEAKEST_SCORE) - spec.calibration[1]) / spec.calibration[0]
        self.candidates: Callable[[Sequence[Image]], list[Detections]] = (
            TiledQueries(engine.network(path), spec.tile_px, spec.stream, weakest_logit, engine.batch_pixels)
            if spec.tile_px
            else _Centres(engine.peak_finder(path), engine.batch_pixels)
        )
        """The first stage's boxes, with its logits as their scores."""
        self._verifier = Verifier(model_dir, engine) if self.spec.verification else None

    def __call__(self, image: Image) -> Detections:
        """One box on each person, scored by the probability that it is one."""
        return self.detect_all([image])[0]

    def detect_all(self, images: Sequence[Image]) -> list[Detections]:
        """The same for several pictures, of any sizes, which a graphics card takes together."""
        found = self.candidates(images)
        if not (self._verifier and self.spec.verification):
            slope, offset = self.spec.calibration
            return [_scored(each.boxes, slope * each.scores + offset, each) for each in found]
        first, second, offset = self.spec.verification
        return [
            _scored(boxes, first * each.scores + second * logits + offset, each)
            for each, (logits, boxes) in zip(found, self._verifier(images, found), strict=True)
        ]


class _Centres:
    """The light detector, which takes a picture of any size whole."""

    def __init__(self, find_peaks: Callable[[NDArray[np.uint8]], list[Peaks]], batch_pixels: int) -> None:
        self._find_peaks, self._batch_pixels = find_peaks, batch_pixels

    def __call__(self, images: Sequence[Image]) -> list[Detections]:
        padded = list(map(_padded, images))
        found = {}
        for shape in {each.shape for each in padded}:
            alike = [index for index, each in enumerate(padded) if each.shape == shape]
            size = max(self._batch_pixels // (shape[0] * shape[1]), 1)
            for batch in (alike[at : at + size] for at in range(0, len(alike), size)):
                for index, peaks in zip(
                    batch, self._find_peaks(np.stack([padded[i] for i in batch])), strict=True
                ):
                    found[index] = _boxes(peaks, images[index])
        return [found[index] for index in range(len(images))]


def _padded(image: Image) -> Image:
    below, beside = (-side % _SIDE_MULTIPLE_PX for side in image.shape[:2])
    return np.asarray(cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE), np.uint8)


def _boxes(peaks: Peaks, image: Image) -> Detections:
    centres = (np.stack([peaks.columns, peaks.rows] * 2, 1) + 0.5) * STRIDE_PX
    boxes = (centres + peaks.edges * [-1, -1, 1, 1]).clip(0, image.shape[1::-1] * 2)
    found = Detections(boxes.astype(np.float32), peaks.logits, peaks.classes.astype(np.int32))
    return distinct(select(found, areas(found.boxes) >= 4))


def _scored(boxes: Floats, log_odds: NDArray[np.floating], found: Detections) -> Detections:
    scored = Detections(boxes, (0.5 + 0.5 * np.tanh(log_odds / 2)).astype(np.float32), found.classes)
    return distinct(joined([select(scored, (scored.scores >= _WEAKEST_SCORE) & (areas(boxes) >= 4))]))
