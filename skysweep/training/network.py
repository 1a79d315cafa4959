"""The detector's network: contrast normalisation, a pretrained backbone to stride 16, and a centre-point head."""

import math

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from skysweep.vision.detector import STRIDE_PX

BACKBONE = "mobilenetv3_large_100.ra_in1k"
_STAGE_WIDTHS = (24, 40, 112)
_CELL_PX, _WINDOW_CELLS = 16, 7
_NOISE_FLOOR_LEVELS = 1.5


def normalise_contrast(pixels: Tensor) -> Tensor:
    """Take away the local mean colour and divide by the local contrast.

    Fog and darkness are, to first order, a gain and an offset that vary slowly over the frame. This undoes
    both, so the same weights serve every weather.
    """

    def window(cells: Tensor) -> Tensor:
        return functional.avg_pool2d(cells, _WINDOW_CELLS, 1, _WINDOW_CELLS // 2, count_include_pad=False)

    def spread(cells: Tensor) -> Tensor:
        return functional.interpolate(cells, scale_factor=float(_CELL_PX), mode="bilinear")

    detail = pixels - spread(window(functional.avg_pool2d(pixels, _CELL_PX)))
    variance = window(functional.avg_pool2d(detail * detail, _CELL_PX).mean(1, keepdim=True))
    return detail * spread(torch.rsqrt(variance + _NOISE_FLOOR_LEVELS**2))


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    depthwise = nn.Conv2d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs, bias=False)
    return nn.Sequential(depthwise, nn.BatchNorm2d(inputs), *_pointwise(inputs, outputs), nn.ReLU())


def _drop_global_gates(blocks: nn.Module) -> None:
    """Fold each squeeze-and-excitation gate, at its typical value, into the convolution after it.

    The gates average over the whole picture, so with them a person's score would depend on the frame's size.
    """
    for block in list(blocks.modules()):
        if isinstance(block, timm.models._efficientnet_blocks.InvertedResidual) and not isinstance(
            block.se, nn.Identity
        ):
            with torch.no_grad():
                normal = torch.special.ndtri(torch.linspace(0.01, 0.99, 50))
                typical = block.bn2.act(block.bn2.bias[:, None] + block.bn2.weight[:, None] * normal).mean(1)
                squeezed = block.se.act1(block.se.conv_reduce(typical[None, :, None, None]))
                block.conv_pwl.weight *= block.se.gate(block.se.conv_expand(squeezed)).clamp(min=0.05)
            block.se = nn.Identity()


class DetectorNetwork(nn.Module):
    """Takes batch × height × width × 3 bytes (blue, green, red), with sides that are multiples of 16."""

    def __init__(self, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        backbone = timm.create_model(BACKBONE, pretrained=pretrained)
        _drop_global_gates(backbone.blocks)
        backbone.conv_stem.weight.data = backbone.conv_stem.weight.data.flip(1)
        blocks = list(backbone.blocks)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(backbone.conv_stem, backbone.bn1, *blocks[:2]),
                blocks[2],
                nn.Sequential(*blocks[3:5]),
            ]
        )
        fine, middle, coarse = _STAGE_WIDTHS
        self.from_coarse = nn.Sequential(_separable(coarse, 96, 5), _separable(96, 64, 5))
        self.from_middle = _pointwise(middle, 64)
        self.mix_middle = nn.Sequential(nn.ReLU(), _separable(64, 64, 5), _separable(64, 32, 3))
        self.from_fine = _pointwise(fine, 32)
        self.mix_fine = nn.Sequential(nn.ReLU(), _separable(32, 32, 5), _separable(32, 32, 3))
        self.centres = nn.Conv2d(32, classes, 1)
        self.edges = nn.Conv2d(32, 4, 1)
        self.centres.bias = nn.Parameter(torch.full((classes,), -5.0))
        self.edges.bias = nn.Parameter(torch.full((4,), math.log(2.5)))
        nn.init.normal_(self.edges.weight, std=0.01)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell of 4 px: a logit for each class, and the pixels to a box's left, top, right and bottom."""
        return self.head(self.features(images))

    def features(self, images: Tensor) -> list[Tensor]:
        """The backbone's features at strides 4, 8 and 16."""
        levels = [normalise_contrast(images.permute(0, 3, 1, 2).float())]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]

    def head(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """What `forward` gives, from `features`."""
        fine, middle, coarse = features
        mixed = self.mix_middle(self.from_middle(middle) + _doubled(self.from_coarse(coarse)))
        mixed = self.mix_fine(self.from_fine(fine) + _doubled(mixed))
        return self.centres(mixed).float(), self.edges(mixed).float().clamp(max=5).exp() * STRIDE_PX


def _doubled(features: Tensor) -> Tensor:
    # Mixed precision would otherwise copy the largest maps to full precision.
    with torch.autocast(features.device.type, enabled=False):
        return functional.interpolate(features, scale_factor=2.0)
