"""RT-DETR with one of the weather variants in place of its encoder's attention."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from skysweep.lab.training.detector import quickest_precision
from skysweep.lab.training.network import network_pixels
from skysweep.lab.training.rtdetr.attention import Fusion, WeatherWeights, WeightedAttention


class WeatherDetr(nn.Module):
    """Takes batch × side × side bytes, with the channels of `vision.queries.with_stream`."""

    def __init__(self, detr: Any, variant: str) -> None:
        """`detr` is an `RTDetrV2ForObjectDetection`, or its predecessor."""
        super().__init__()
        self.detr, self.variant = detr, variant
        config, encoder = detr.config, detr.model.encoder
        encoder.encode_proj_layers = []  # `_attend` does this part.
        width, heads = config.encoder_hidden_dim, config.encoder_attention_heads
        if variant.startswith("waa"):
            channels = detr.model.backbone.intermediate_channel_sizes[-1]
            self.weather = WeatherWeights(channels, width, heads, published=variant != "waa")
            for layer in encoder.aifi[0].layers:
                layer.self_attn = WeightedAttention(layer.self_attn)
        if variant == "wfe":
            self.foggy = copy.deepcopy(nn.Sequential(detr.model.encoder_input_proj[-1], encoder.aifi[0]))
            self.fusion = Fusion(width, heads)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For each query: a logit a class, and x0, y0, x1, y1 in pixels."""
        answers = self.decode(self.features(images))
        boxes = box_convert(answers.intermediate_reference_points[:, -1], "cxcywh", "xyxy")
        return answers.intermediate_logits[:, -1], boxes * images.shape[1]

    def features(self, images: Tensor) -> list[Tensor]:
        """The backbone's levels. With two streams, the second's follow the first's along the batch."""
        streams = torch.cat([images[..., at : at + 3] for at in range(0, int(images.shape[3]), 3)])
        # RT-DETR's own backbone was trained on plain fractions of white.
        standardised = self.detr.config.backbone_config.model_type != "rt_detr_resnet"
        with quickest_precision(images.device):
            levels = self.detr.model.backbone.model(network_pixels(streams, standardised)).feature_maps
        return [level.float() for level in levels]

    def decode(self, features: list[Tensor], labels: list[dict[str, Tensor]] | None = None) -> Any:
        """The model's output. In training, `labels` add the denoising queries."""
        other = None
        if self.variant not in ("plain", "pl"):
            first, second = zip(*(level.chunk(2) for level in features), strict=True)
            main, side = (second, first) if self.variant == "wfe" else (first, second)
            features, other = list(main), side[-1]
        model = self.detr.model
        levels = [project(level) for project, level in zip(model.encoder_input_proj, features, strict=True)]
        levels[-1] = self._attend(levels[-1], other)
        # The decoder stays in 32 bits: 16 would place a box only to the nearest pixel or so.
        with quickest_precision(levels[0].device):
            encoded = model.encoder(levels)
        encoded.last_hidden_state = [level.float() for level in encoded.last_hidden_state]
        # Given the encoder's output, the model reads only the batch's size and device from `inputs_embeds`.
        return model(None, encoder_outputs=encoded, inputs_embeds=levels[0], labels=labels)

    def _attend(self, top: Tensor, other: Tensor | None) -> Any:
        attend = self.detr.model.encoder.aifi[0]
        if other is None:
            return attend(top)
        rows, columns = top.shape[2:]
        positions = attend.position_embedding(width=columns, height=rows, device=top.device, dtype=top.dtype)
        if self.variant != "wfe":
            return attend(top, weather=self.weather(_tokens(other), positions))
        fused = self.fusion(_tokens(attend(top)), _tokens(self.foggy(other)), positions)
        return fused.transpose(1, 2).reshape(top.shape)


def _tokens(level: Tensor) -> Tensor:
    return level.flatten(2).transpose(1, 2)
