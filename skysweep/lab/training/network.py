"""The detector's network: contrast normalisation, a backbone to stride 16, and a centre-point head."""

import math
from typing import Any

import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from skysweep.vision.peaks import STRIDE_PX

BACKBONE = "mobilenetv3_large_100.ra_in1k"
_STAGE_WIDTHS = (24, 40, 112)
_CELL_PX, _WINDOW_CELLS, _SAMPLED_EVERY_PX = 16, 8, 4
NOISE_FLOOR_LEVELS = 2.0


def normalise_contrast(images: Tensor) -> Tensor:
    """Take away the local mean colour and divide by the local contrast.

    Fog and darkness are, to first order, a gain and an offset that vary slowly over the frame. This undoes
    both, so the same weights serve every weather.
    """

    def at_corners(values: Tensor) -> Tensor:
        cells = functional.avg_pool2d(values, _CELL_PX // _SAMPLED_EVERY_PX)
        return functional.avg_pool2d(cells, _WINDOW_CELLS, 1, _WINDOW_CELLS // 2, count_include_pad=False)

    batch, height, width, _ = images.shape
    samples = images[:, 1::_SAMPLED_EVERY_PX, 1::_SAMPLED_EVERY_PX].permute(0, 3, 1, 2).float()
    mean = at_corners(samples)
    variance = (at_corners(samples * samples) - mean * mean).mean(1, keepdim=True)
    gain = torch.rsqrt(variance + NOISE_FLOOR_LEVELS**2).expand_as(mean)
    bands = images.reshape(batch, -1, _CELL_PX, width * 3).float()
    return ((bands - _between_corners(mean)) * _between_corners(gain)).reshape(batch, height, width, 3)


def _between_corners(corners: Tensor) -> Tensor:
    """Bilinear values for each pixel, as batch × rows of cells × a cell's rows × the bytes of a row.

    Written as arithmetic that fuses into one pass: resizing three channels costs OpenVINO ten times as much.
    """
    steps = ((torch.arange(_CELL_PX, device=corners.device) + 0.5) / _CELL_PX)[:, None]
    grid = corners.permute(0, 2, 3, 1)[:, :, :, None]
    rows = (grid[:, :, :-1] + steps * (grid[:, :, 1:] - grid[:, :, :-1])).flatten(2)[:, :, None]
    return rows[:, :-1] + steps * (rows[:, 1:] - rows[:, :-1])


def network_pixels(images: Tensor, standardised: bool = True) -> Tensor:
    """From bytes to what other people's networks take: channels first, red first, in fractions of white."""
    pixels = images.float().flip(3) / 255
    if standardised:
        pixels = (pixels - pixels.new_tensor(IMAGENET_DEFAULT_MEAN)) / pixels.new_tensor(IMAGENET_DEFAULT_STD)
    return pixels.permute(0, 3, 1, 2)


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    depthwise = nn.Conv2d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs, bias=False)
    return nn.Sequential(depthwise, nn.BatchNorm2d(inputs), *_pointwise(inputs, outputs), nn.ReLU())


def _drop_global_gates(blocks: list[Any]) -> None:
    """Fold each squeeze-and-excitation gate, at its typical value, into the convolution after it.

    The gates average over the whole picture, so with them a person's score would depend on the frame's size.
    """
    for block in (block for stage in blocks for block in stage if not isinstance(block.se, nn.Identity)):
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
        backbone: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        # The backbone was trained on red first, and our pictures have blue first.
        backbone.conv_stem.weight.data = backbone.conv_stem.weight.data.flip(1)
        blocks = list(backbone.blocks)[:5]
        _drop_global_gates(blocks)
        first = nn.Sequential(backbone.conv_stem, backbone.bn1, *blocks[:2])
        self.stages = nn.ModuleList([first, blocks[2], nn.Sequential(*blocks[3:])])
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
        """For each 4 px cell: a logit a class, and the pixels to a box's left, top, right and bottom."""
        return self.head(self.features(images))

    def features(self, images: Tensor) -> list[Tensor]:
        """The backbone's features at strides 4, 8 and 16."""
        levels = [normalise_contrast(images).permute(0, 3, 1, 2)]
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
