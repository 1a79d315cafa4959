"""FFA-Net (Qin et al., 2020): removes fog with channel and pixel attention."""

import torch
from torch import Tensor, nn

from skysweep.lab.training.enhancers.layers import ConvStack, Module, Residual, box_blur, conv, zeroed
from skysweep.lab.training.enhancers.tiles import LIVE_SIDE, Enhancer

_GROUPS = 3
_NEIGHBOURHOOD_RADIUS = 4
_MAX_LOG_GAIN = 3.0
_USUAL_MEAN, _USUAL_SPREAD = 0.45, 0.17


def well_exposed(clear: Tensor) -> Tensor:
    """The pictures at the usual brightness and nearer the usual contrast.

    Bad weather hides how a scene was exposed. A network asked to guess that hedges, with a flat picture.
    """
    spread = (clear - clear.mean((2, 3), keepdim=True)).std((1, 2, 3), keepdim=True)
    gain = (_USUAL_SPREAD / spread).clamp(0.9, 1.6)
    return (_USUAL_MEAN + gain * (clear - clear.mean((1, 2, 3), keepdim=True))).clamp(0, 1)


def _gate(inputs: int, outputs: int) -> ConvStack:
    hidden = max(inputs // 8, 8)
    return ConvStack(nn.Conv2d(inputs, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, outputs, 1), nn.Sigmoid())


class _ChannelAttention(Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = _gate(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features.mean((2, 3), keepdim=True))


class _PixelAttention(Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = _gate(channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features)


def _block(channels: int) -> Residual:
    local = Residual(conv(channels, channels), nn.ReLU())
    return Residual(local, conv(channels, channels), _ChannelAttention(channels), _PixelAttention(channels))


class _Trunk(Module):
    """Three groups of blocks, whose outputs are fused by attention."""

    def __init__(self, inputs: int, outputs: int, channels: int, blocks: int) -> None:
        super().__init__()
        self.stem = conv(inputs, channels)
        self.groups = nn.ModuleList(
            Residual(*(_block(channels) for _ in range(blocks)), conv(channels, channels))
            for _ in range(_GROUPS)
        )
        self.fusion = _ChannelAttention(_GROUPS * channels)
        self.head = ConvStack(
            _PixelAttention(channels), conv(channels, channels), zeroed(conv(channels, outputs))
        )

    def forward(self, maps: Tensor) -> Tensor:
        features = [self.stem(maps)]
        for group in self.groups:
            features.append(group(features[-1]))
        first, second, third = self.fusion(torch.cat(features[1:], 1)).chunk(_GROUPS, 1)
        return self.head(first + second + third)


class FfaNet(Enhancer):
    """As published: the trunk runs at full size and its output is added to the picture."""

    def __init__(self, channels: int = 64, blocks: int = 19) -> None:
        super().__init__(tile_px=1)
        self.trunk = _Trunk(3, 3, channels, blocks)

    def enhance(self, tiles: Tensor) -> Tensor:
        return tiles + self.trunk(tiles)


class ThumbnailFfaNet(Enhancer):
    """The trunk runs on a thumbnail and gives a gain and an offset, which are applied at full size.

    That is the fog model solved for the scene: J = I / t − A·(1 − t) / t.
    """

    def __init__(self, channels: int, blocks: int) -> None:
        super().__init__(LIVE_SIDE)
        self.trunk = _Trunk(11, 7, channels, blocks)

    def enhance(self, tiles: Tensor) -> Tensor:
        small = self.tiling.shrink(tiles)
        level, mean = box_blur(small, _NEIGHBOURHOOD_RADIUS), small.mean((2, 3), keepdim=True)
        local, overall = small - level, small - mean
        # Heavy fog leaves a contrast of a few levels, which the trunk sees best when it is normalised.
        contrast = (box_blur(local.square().mean(1, keepdim=True), _NEIGHBOURHOOD_RADIUS) + 4e-6).sqrt()
        spread = (overall.square().mean((1, 2, 3), keepdim=True) + 4e-6).sqrt()
        scales = (contrast / spread).log() + 1, contrast.log() + 4
        seen = torch.cat([4 * small - 2, local / contrast, overall / spread, *scales], 1)
        # The trunk corrects a plain stretch, with one gain for detail and one for the local level.
        # Its maps are blurred, so that it can neither paint nor erase anything of a person's size.
        maps = box_blur(box_blur(self.trunk(seen), _NEIGHBOURHOOD_RADIUS), 2)
        log_gains, lift = maps.split_with_sizes([4, 3], 1)
        gains = log_gains.clamp(max=_MAX_LOG_GAIN).exp() * (_USUAL_SPREAD / spread)
        gain, level_gain = gains.split_with_sizes([3, 1], 1)
        offset = _USUAL_MEAN + level_gain * (level - mean) + 0.25 * lift - gain * level
        return tiles * self.tiling.enlarge(gain) + self.tiling.enlarge(offset)
