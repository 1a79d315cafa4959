"""The RT-DETR that a run starts from."""

import json
from collections.abc import Callable
from typing import Any

import timm
import transformers
from torch import nn

from skysweep.core.errors import InputError
from skysweep.lab.training.crops import MAX_BOXES
from skysweep.lab.training.hub import load_transformer
from skysweep.lab.training.rtdetr import PRETRAINED
from skysweep.lab.training.verifier import BACKBONE

_FOR_TILES = {"num_queries": 60, "num_denoising": MAX_BOXES, "eval_size": None, "anchor_image_size": None}
_WIDTH = 128


def starting_detr(start: str | None, classes: int, say: Callable[[str], object]) -> Any:
    """`start` is a hub name, a folder, `imagenet` or `random`. None tries the published model first."""
    if start is None:
        try:
            return starting_detr(PRETRAINED, classes, say)
        except InputError as error:
            say(f"{error}. Starting a small RT-DETR from the ImageNet backbone timm/{BACKBONE} instead.")
            start = "imagenet"
    if start in ("imagenet", "random"):
        return _small(classes, pretrained=start == "imagenet")
    detr = load_transformer(start, num_labels=classes, ignore_mismatched_sizes=True, **_FOR_TILES)
    if not detr.config.model_type.startswith("rt_detr"):
        raise InputError(f"{start}: holds a {detr.config.model_type} model, not an RT-DETR")
    return detr


def describe(detr: Any) -> str:
    """What `rebuild` needs, as JSON."""
    return str(detr.config.to_json_string(use_diff=False))


def rebuild(description: str) -> Any:
    """A model of that shape with random weights. It downloads nothing."""
    config = transformers.AutoConfig.for_model(**json.loads(description))
    return transformers.AutoModelForObjectDetection.from_config(config)  # type: ignore[no-untyped-call]


def _small(classes: int, pretrained: bool) -> Any:
    library: Any = transformers
    levels = [1, 2, 3]
    config = library.RTDetrV2Config(
        backbone_config=library.TimmBackboneConfig(backbone=BACKBONE, out_indices=levels, output_stride=32),
        encoder_in_channels=[80, 160, 320],
        encoder_hidden_dim=_WIDTH,
        encoder_ffn_dim=4 * _WIDTH,
        encoder_attention_heads=4,
        hidden_expansion=0.5,
        d_model=_WIDTH,
        decoder_in_channels=[_WIDTH] * 3,
        decoder_ffn_dim=4 * _WIDTH,
        decoder_attention_heads=4,
        decoder_layers=3,
        initializer_range=0.02,
        initializer_bias_prior_prob=0.01,
        num_labels=classes,
        **_FOR_TILES,
    )
    detr = library.RTDetrV2ForObjectDetection(config)
    for module in detr.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.reset_parameters()  # The library starts their gains near 0, where they pass nothing.
    if pretrained:
        weights = timm.create_model(BACKBONE, pretrained=True, features_only=True, out_indices=levels)
        detr.model.backbone.model._backbone.load_state_dict(weights.state_dict())
    return detr
