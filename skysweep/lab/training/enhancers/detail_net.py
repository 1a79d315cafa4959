"""The Deep Detail Network (Fu et al., 2017): finds the flakes in the picture's high frequencies."""

from torch import Tensor, nn

from skysweep.lab.training.enhancers.layers import ConvStack, Residual, box_blur, zeroed
from skysweep.lab.training.enhancers.tiles import Enhancer

_GUIDE_EPSILON = 1.0


def _layer(inputs: int, outputs: int, kernel: int = 3) -> ConvStack:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return ConvStack(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class DetailNet(Enhancer):
    """Maps the detail layer to a negative residual. The defaults are the published size."""

    def __init__(
        self, channels: int = 16, blocks: int = 12, guide_radius: int = 15, tile_px: int = 1
    ) -> None:
        """`guide_radius` is in the thumbnail's pixels."""
        super().__init__(tile_px)
        self.guide_radius = guide_radius
        kernel = 3 if tile_px == 1 else 1  # A tile already spans several pixels.
        self.layers = ConvStack(
            _layer(self.tiling.channels, channels, kernel),
            *(Residual(_layer(channels, channels), _layer(channels, channels)) for _ in range(blocks)),
            zeroed(nn.Conv2d(channels, self.tiling.channels, kernel, padding=kernel // 2)),
        )

    def _guided_filter(self, tiles: Tensor) -> Tensor:
        """The low frequencies, each channel guided by itself."""
        small = self.tiling.shrink(tiles)
        mean = box_blur(small, self.guide_radius)
        variance = box_blur(small.square(), self.guide_radius) - mean.square()
        slope = variance / (variance + _GUIDE_EPSILON)
        slope, intercept = (box_blur(part, self.guide_radius) for part in (slope, mean * (1 - slope)))
        return self.tiling.enlarge(slope) * tiles + self.tiling.enlarge(intercept)

    def enhance(self, tiles: Tensor) -> Tensor:
        return tiles + self.layers(tiles - self._guided_filter(tiles))
