"""One small enhancer for every condition, distilled from the other three."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from skysweep.lab.training.enhancers.ffa_net import ThumbnailFfaNet
from skysweep.lab.training.enhancers.layers import ConvStack, Residual, box_blur, zeroed
from skysweep.lab.training.enhancers.tiles import LIVE_SIDE, Enhancer

TEACHERS = ("dark", "fog", "snow")
"""The enhancers that it learns from, in the order in which they are applied."""


def _block(channels: int) -> Residual:
    first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
    return Residual(first, nn.ReLU(), second)


class Unified(Enhancer):
    """Restores brightness and contrast from a thumbnail, then replaces the pixels that are noise or snow."""

    def __init__(self, channels: int = 32) -> None:
        super().__init__(LIVE_SIDE)
        self.tone = ThumbnailFfaNet(channels=16, blocks=1)
        context = Residual(
            nn.Conv2d(channels, channels, 2, 2),
            _block(channels),
            _block(channels),
            nn.Upsample(scale_factor=2),
        )
        self.features = ConvStack(
            nn.Conv2d(self.tiling.channels, channels, 1),
            nn.LeakyReLU(0.2),
            context,
            Residual(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU()),
        )
        self.trust = ConvStack(zeroed(nn.Conv2d(channels, self.tiling.channels, 1)))
        self.patch = ConvStack(zeroed(nn.Conv2d(channels, self.tiling.channels, 1)))

    def enhance(self, tiles: Tensor) -> Tensor:
        toned = self.tone.enhance(tiles)
        smooth = self.tiling.spread(self.tiling.means(toned))
        features = self.features(4 * toned - 2)
        trust = torch.sigmoid(self.trust(features) + 1)
        return smooth + trust * (toned - smooth) + 0.25 * self.patch(features)


@torch.no_grad()
def teach(teachers: Mapping[str, Enhancer], pictures: Tensor, present: Tensor) -> Tensor:
    """Each picture after the teachers that its row of `present`, a flag for each of `TEACHERS`, selects."""
    for name, selected in zip(TEACHERS, present.T, strict=True):
        pictures = torch.where(selected[:, None, None, None], teachers[name](pictures).clamp(0, 1), pictures)
    return pictures


def distillation_losses(enhanced: Tensor, taught: Tensor, clear: Tensor) -> dict[str, Tensor]:
    """The teachers settle what a degraded picture leaves open; the clear one lets the student outdo them."""
    error = enhanced - clear
    return {
        "teachers": 0.3 * functional.l1_loss(enhanced, taught),
        "clear": error.abs().mean(),
        # People are small, and errors in overall brightness would otherwise drown them out.
        "detail": 3 * (error - box_blur(error, 4)).abs().mean(),
    }
