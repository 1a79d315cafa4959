"""Layers that the enhancer networks share."""

from typing import TYPE_CHECKING

from torch import Tensor, nn
from torch.nn import functional


class Module(nn.Module):
    """A network from a tensor to a tensor."""

    if TYPE_CHECKING:

        def __call__(self, maps: Tensor, /) -> Tensor: ...


class ConvStack(nn.Sequential, Module):
    """Layers in a row."""


class Residual(ConvStack):
    """Layers in a row, added to their input."""

    def forward(self, features: Tensor) -> Tensor:
        change = features
        for layer in self:
            change = layer(change)
        return features + change


def conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    """A convolution that keeps the size. Repeating the border keeps a false edge out of the result."""
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="replicate")


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """`layer` with no output yet, so that training starts from the picture and not from noise."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def repeat_border(maps: Tensor, width: int) -> Tensor:
    return functional.pad(maps, [width] * 4, mode="replicate")


def box_blur(maps: Tensor, radius: int) -> Tensor:
    return functional.avg_pool2d(repeat_border(maps, radius), 2 * radius + 1, 1)
