"""A model folder's `detector.json`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_args

from skysweep.core.errors import InputError
from skysweep.core.types import Enhancement
from skysweep.vision.queries import Stream
from skysweep.vision.weights import model_file, wrong_format

FORMAT = 1
WEAKEST_SCORE = 0.01
"""No detector reports a box with a lower probability."""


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
    """The slopes of the detector's and the verifier's logits, and the offset. None runs no verifier."""
    tile_px: int | None = None
    """The side of the only picture that a detector of the DETR family takes. None for the light detector."""
    stream: Stream = "none"
    kind: str | None = None
    """The name of a module of `detectors/`. With None, the kind is recognised from the other fields."""

    @classmethod
    def load(cls, model_dir: Path | None = None) -> "DetectorSpec":
        """The specification in `model_dir`, or the shipped one."""
        path = model_file("detector.json", model_dir)
        try:
            fields = json.loads(path.read_text(encoding="utf-8-sig"))
            if (found := fields["format"]) != FORMAT:
                raise wrong_format(path, found, FORMAT)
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
                None if fields.get("kind") is None else str(fields["kind"]),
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
        fields = {"format": FORMAT} | asdict(self)
        if self.kind is None:
            del fields["kind"]
        (model_dir / "detector.json").write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
