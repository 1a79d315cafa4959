"""The two ways in which a second stream enters RT-DETR's encoder. Tokens are batch × cells × channels."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class WeatherWeights(nn.Module):
    """V_w of weather-adaptive attention: from the fog density's tokens, a factor for each head and key."""

    def __init__(self, channels: int, width: int, heads: int, published: bool) -> None:
        super().__init__()
        self.published = published
        self.embed = nn.Linear(channels, width)
        self.project = nn.Linear(width, heads)
        if not published:
            nn.init.zeros_(self.project.weight)
            nn.init.zeros_(self.project.bias)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """As published, a factor can have any size and either sign, and so blur or invert the attention.

        The stable form starts at 1, which is plain attention, and stays between 0 and 2.
        """
        summed = self.embed(tokens) + positions
        if self.published:
            return torch.as_tensor(self.project(summed))
        return 1 + torch.tanh(self.project(functional.layer_norm(summed, [self.embed.out_features])))


class WeightedAttention(nn.Module):
    """softmax((QKᵀ/√d) ⊙ V_w)·V, with the projections of the attention that it replaces."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.plain = plain

    def forward(
        self, hidden_states: Tensor, position_embeddings: Tensor, weather: Tensor, **_: Any
    ) -> tuple[Tensor, None]:
        def by_head(tokens: Tensor) -> Tensor:
            return tokens.reshape(*tokens.shape[:2], -1, self.plain.head_dim).transpose(1, 2)

        placed = hidden_states + position_embeddings
        # Scaling a key scales its whole column of QKᵀ.
        keys = by_head(self.plain.k_proj(placed)) * weather.transpose(1, 2)[..., None]
        queries, values = by_head(self.plain.q_proj(placed)), by_head(self.plain.v_proj(hidden_states))
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        return self.plain.o_proj(mixed.transpose(1, 2).flatten(2)), None


class Fusion(nn.Module):
    """The weather fusion encoder's last step: the clear stream's queries attend to the foggy stream."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.norm = nn.LayerNorm(width)

    def forward(self, clear: Tensor, foggy: Tensor, positions: Tensor) -> Tensor:
        answer, _ = self.attention(clear + positions, foggy + positions, foggy, need_weights=False)
        return torch.as_tensor(self.norm(clear + answer))
