"""Turns somebody else's DETR-family detector into a model folder."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from skysweep.core.errors import InputError
from skysweep.lab.training.hub import load_transformer
from skysweep.lab.training.network import network_pixels
from skysweep.lab.training.packaging import export_queries
from skysweep.vision.spec import DetectorSpec

_METRES_PER_PIXEL = 0.0228
"""These detectors were trained on everyday photos, and work best on a person of about 75 px."""

_CALIBRATION = 0.6, 1.8
"""Their logits are too extreme, and too low for anyone seen from above: this is the slope and the offset."""


class _People(nn.Module):
    def __init__(self, detr: Any, person: int) -> None:
        super().__init__()
        self.detr, self._person = detr, person

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        config = self.detr.config
        answers = self.detr(network_pixels(images, not config.model_type.startswith(("rt_detr", "d_fine"))))
        logits, person = answers.logits, slice(self._person, self._person + 1)
        if logits.shape[2] > config.num_labels:  # With a class for nothing, the classes compete in a softmax.
            others = torch.cat([logits[..., : person.start], logits[..., person.stop :]], 2)
            logits = logits - others.logsumexp(2, keepdim=True)
        boxes = box_convert(answers.pred_boxes, "cxcywh", "xyxy")
        return logits[..., person], boxes * images.shape[1]


def export_foreign(name: str, model_dir: Path, tile_px: int) -> None:
    """`name` is on the hub or a folder. Only its class `person` is kept."""
    detr = load_transformer(name)
    people = [int(index) for index, label in detr.config.id2label.items() if label.lower() == "person"]
    if not people:
        raise InputError(f"{name}: none of its classes is named person")
    spec = DetectorSpec(("person",), _METRES_PER_PIXEL, calibration=_CALIBRATION, tile_px=tile_px)
    export_queries(_People(detr, people[0]), spec, model_dir)
