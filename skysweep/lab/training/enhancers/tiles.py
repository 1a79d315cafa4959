"""The layout in which enhancers work: each square of pixels is folded into the channels of one position.

A processor's vector units idle on three channels. Folded 4 × 4, a picture has 48, which makes resampling and
arithmetic at full size several times faster. A side of 1 leaves a picture as it is, for the published sizes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skysweep.lab.training.enhancers.layers import Module, repeat_border

LIVE_SIDE = 4


class Tiling(nn.Module):
    """Converts between pictures, tiles, and thumbnails with a pixel for every 2 × 2 tiles."""

    _to_means: Tensor
    _to_pixels: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        self.channels = 3 * side**2
        self._tiles_a_pixel = 2 if side > 1 else 1
        # Bilinear weights of a tile's neighbours for each of its pixels, along one axis.
        centres = (torch.arange(side) + 0.5) / side - 0.5
        weights = (1 - (centres[:, None] - torch.tensor([-1, 0, 1])).abs()).clamp(min=0)
        to_pixels = torch.einsum("yi,xj,cd->yxcdij", weights, weights, torch.eye(3)).flatten(0, 2)
        self.register_buffer("_to_pixels", to_pixels, persistent=False)
        to_means = torch.eye(3).repeat(1, side**2)[..., None, None] / side**2
        self.register_buffer("_to_means", to_means, persistent=False)

    def fold(self, pictures: Tensor) -> Tensor:
        """From batch × height × width × 3, of any type, to batch × channels × rows × columns."""
        batch, height, width, _ = pictures.shape
        rows, columns = height // self.side, width // self.side
        tiles = pictures.reshape(batch, rows, self.side, columns, 3 * self.side).transpose(2, 3)
        return tiles.reshape(batch, rows, columns, self.channels).permute(0, 3, 1, 2)

    def unfold(self, tiles: Tensor) -> Tensor:
        """The reverse of `fold`."""
        batch, _, rows, columns = tiles.shape
        pixels = tiles.permute(0, 2, 3, 1).reshape(batch, rows, columns, self.side, 3 * self.side)
        return pixels.transpose(2, 3).reshape(batch, rows * self.side, columns * self.side, 3)

    def means(self, tiles: Tensor) -> Tensor:
        """Each tile's mean colour."""
        return functional.conv2d(tiles, self._to_means)

    def spread(self, means: Tensor) -> Tensor:
        """Smooth tiles from three values a tile."""
        return functional.conv2d(repeat_border(means, 1), self._to_pixels)

    def shrink(self, tiles: Tensor) -> Tensor:
        """The thumbnail of a picture in tiles."""
        return functional.avg_pool2d(self.means(tiles), self._tiles_a_pixel)

    def enlarge(self, thumbnail: Tensor) -> Tensor:
        """Smooth tiles from three maps of the thumbnail's size."""
        factor = float(self._tiles_a_pixel)
        return self.spread(functional.interpolate(thumbnail, scale_factor=factor, mode="bilinear"))


class Enhancer(Module):
    """A network from pictures to pictures, batch × 3 × height × width, with values from 0 to 1."""

    def __init__(self, tile_px: int) -> None:
        super().__init__()
        self.tiling = Tiling(tile_px)

    def enhance(self, tiles: Tensor) -> Tensor:
        """The network itself, from tiles to tiles."""
        raise NotImplementedError

    def to_tiles(self, pictures: Tensor) -> Tensor:
        return self.tiling.fold(pictures.permute(0, 2, 3, 1))

    def to_pictures(self, tiles: Tensor) -> Tensor:
        return self.tiling.unfold(tiles).permute(0, 3, 1, 2)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.to_pictures(self.enhance(self.to_tiles(pictures)))


class OnBytes(Module):
    """An enhancer as it is exported: it takes and gives batch × height × width × 3 bytes."""

    def __init__(self, network: Enhancer) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> Tensor:
        tiles = self.network.enhance(self.network.tiling.fold(pictures).float() * (1 / 255))
        return self.network.tiling.unfold((tiles * 255 + 0.5).clamp(0, 255).to(torch.uint8))
