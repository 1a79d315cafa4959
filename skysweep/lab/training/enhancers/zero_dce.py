"""Zero-DCE (Guo et al., 2020): brightens by curves, and learns without a reference picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skysweep.lab.training.enhancers.layers import conv
from skysweep.lab.training.enhancers.tiles import Enhancer

_ITERATIONS = 8
_WELL_EXPOSED = 0.6


class ZeroDce(Enhancer):
    """Seven layers with symmetric skips. The defaults are the published size."""

    def __init__(self, channels: int = 32, curves: int = _ITERATIONS, tile_px: int = 1) -> None:
        """The eight iterations share `curves` sets of parameter maps."""
        super().__init__(tile_px)
        self.down = nn.ModuleList(conv(inputs, channels) for inputs in (3, channels, channels, channels))
        self.up = nn.ModuleList(conv(2 * channels, channels) for _ in range(2))
        self.head = conv(2 * channels, 3 * curves)

    def curves(self, tiles: Tensor) -> Tensor:
        """The curve parameters, from −1 to 1, at the thumbnail's size."""
        # The square root spreads the few levels of a dark picture.
        features = self.tiling.shrink(tiles).sqrt()
        skips = []
        for layer in self.down:
            features = layer(features).relu()
            skips.append(features)
        for layer, skip in zip(self.up, (skips[2], skips[1]), strict=True):
            features = layer(torch.cat([features, skip], 1)).relu()
        return torch.tanh(self.head(torch.cat([features, skips[0]], 1)))

    def brighten(self, tiles: Tensor, curves: Tensor) -> Tensor:
        maps = [self.tiling.enlarge(part) for part in curves.chunk(self.head.out_channels // 3, 1)]
        slopes = [1 + curve for curve in maps]
        for iteration in range(_ITERATIONS):
            # x + A·x·(1 − x), in the order that spares OpenVINO a change of memory layout.
            curve, slope = maps[iteration % len(maps)], slopes[iteration % len(maps)]
            tiles = (slope - curve * tiles) * tiles
        return tiles

    def enhance(self, tiles: Tensor) -> Tensor:
        return self.brighten(tiles, self.curves(tiles))


def _mean_squared_step(maps: Tensor) -> Tensor:
    return maps.diff(dim=2).square().mean() + maps.diff(dim=3).square().mean()


def zero_reference_losses(network: ZeroDce, pictures: Tensor) -> dict[str, Tensor]:
    """The four published losses, weighted as in the authors' training."""
    tiles = network.to_tiles(pictures)
    curves = network.curves(tiles)
    enhanced = network.to_pictures(network.brighten(tiles, curves))
    change = functional.avg_pool2d((enhanced - pictures).mean(1, keepdim=True), 4)
    brightness = functional.avg_pool2d(enhanced.mean(1, keepdim=True), 16)
    colour = enhanced.mean((2, 3))
    return {
        "spatial": 2 * _mean_squared_step(change),  # Each pair of neighbours counts from both sides.
        "exposure": 10 * (brightness - _WELL_EXPOSED).square().mean(),
        "colour": 5 * (colour - colour.roll(1, 1)).square().norm(dim=1).mean(),
        # 200 for each of 24 maps and 2 sides; an edge takes a larger share of a thumbnail's pixels.
        "smoothness": 9600 * curves.shape[3] / pictures.shape[3] * _mean_squared_step(curves),
    }
