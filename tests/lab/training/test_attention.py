"""Each RT-DETR variant's mathematics, against a direct computation."""

import copy

import numpy as np
import pytest
import torch
from scipy.special import softmax

from skysweep.lab.training.corpus import IGNORED
from skysweep.lab.training.rtdetr.attention import Fusion, WeatherWeights, WeightedAttention
from skysweep.lab.training.rtdetr.loss import excused, perceptual_loss
from skysweep.lab.training.rtdetr.network import WeatherDetr
from skysweep.lab.training.rtdetr.start import starting_detr

WIDTH, HEADS, CELLS = 128, 4, 9


@pytest.fixture(scope="module")
def detr():
    torch.manual_seed(0)
    return starting_detr("random", 1, print).eval()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)
    with torch.no_grad():
        yield


def linear(layer, tokens):
    return tokens @ layer.weight.numpy().T + layer.bias.numpy()


def normalised(tokens):
    return (tokens - tokens.mean(1, keepdims=True)) / np.sqrt(tokens.var(1, keepdims=True) + 1e-5)


def attention(queries, keys, values, factors=None):
    """softmax((QKᵀ/√d) ⊙ V_w)·V, a head at a time."""
    heads = []
    for head, (q, k, v) in enumerate(
        zip(*(np.hsplit(each, HEADS) for each in (queries, keys, values)), strict=True)
    ):
        scores = q @ k.T / np.sqrt(q.shape[1])
        heads.append(softmax(scores if factors is None else scores * factors[:, head], axis=1) @ v)
    return np.hstack(heads)


@pytest.mark.parametrize("published", [True, False])
def test_weather_adaptive_attention(detr, published):
    plain = copy.deepcopy(detr.model.encoder.aifi[0].layers[0].self_attn)
    weights = WeatherWeights(20, WIDTH, HEADS, published)
    for parameter in [*plain.parameters(), *weights.parameters()]:
        parameter.normal_(0, 0.1)
    hidden, positions, fog = (
        torch.randn(1, CELLS, WIDTH),
        torch.randn(1, CELLS, WIDTH),
        torch.randn(1, CELLS, 20),
    )
    got, _ = WeightedAttention(plain)(hidden, positions, weights(fog, positions))

    x, p = hidden[0].numpy(), positions[0].numpy()
    summed = linear(weights.embed, fog[0].numpy()) + p
    factors = (
        linear(weights.project, summed)
        if published
        else 1 + np.tanh(linear(weights.project, normalised(summed)))
    )
    projected = linear(plain.q_proj, x + p), linear(plain.k_proj, x + p), linear(plain.v_proj, x)
    assert got[0].numpy() == pytest.approx(linear(plain.o_proj, attention(*projected, factors)), abs=1e-3)
    assert np.abs(attention(*projected, factors) - attention(*projected)).max() > 0.1


def test_only_the_stable_form_starts_as_plain_attention(detr):
    detr = copy.deepcopy(detr)
    for parameter in detr.model.encoder.aifi.parameters():
        parameter.normal_(0, 0.3)

    outputs = {}
    for variant in "plain", "waa", "waa-published":
        torch.manual_seed(2)
        features = [torch.randn(4, width, side, side) for width, side in ((80, 12), (160, 6), (320, 3))]
        network, seen = WeatherDetr(copy.deepcopy(detr), variant).eval(), []
        network.detr.model.encoder.aifi[0].register_forward_hook(
            lambda *call, seen=seen: seen.append(call[2])
        )
        network.decode([each[:2] for each in features] if variant == "plain" else features)
        outputs[variant] = seen[0]
    assert torch.allclose(outputs["waa"], outputs["plain"], atol=1e-4)
    assert not torch.allclose(outputs["waa-published"], outputs["plain"], atol=1e-2)


def test_fusion_asks_with_the_clear_stream_and_answers_with_the_foggy():
    fusion = Fusion(WIDTH, HEADS).eval()
    for parameter in fusion.attention.parameters():
        parameter.normal_(0, 0.1)
    clear, foggy, positions = torch.randn(3, 1, CELLS, WIDTH)
    c, f, p = clear[0].numpy(), foggy[0].numpy(), positions[0].numpy()
    matrices, biases = (
        np.split(each.numpy(), 3) for each in (fusion.attention.in_proj_weight, fusion.attention.in_proj_bias)
    )
    projected = [
        x @ matrix.T + bias for x, matrix, bias in zip((c + p, f + p, f), matrices, biases, strict=True)
    ]
    expected = normalised(c + linear(fusion.attention.out_proj, attention(*projected)))
    assert fusion(clear, foggy, positions)[0].numpy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("variant", ["waa-published", "wfe"])
def test_both_streams_reach_the_answer(detr, variant):
    network = WeatherDetr(copy.deepcopy(detr), variant).eval()
    with torch.enable_grad():
        images = (torch.rand(1, 96, 96, 6) * 255).requires_grad_()
        network(images)[0].sum().backward()
    assert images.grad[..., :3].abs().sum() > 0 and images.grad[..., 3:].abs().sum() > 0


def test_the_perceptual_loss_is_a_weighted_sum_of_squared_distances():
    student, teacher = ([torch.randn(2, 8, side, side) * side for side in (8, 4, 2)] for _ in range(2))
    expected = sum(
        0.5 / (t.numel() * t.numpy().var(ddof=1)) * np.linalg.norm((t - s).numpy().ravel()) ** 2
        for s, t in zip(student, teacher, strict=True)
    )
    assert perceptual_loss(student, teacher, 0.5).item() == pytest.approx(expected, rel=1e-4)
    assert perceptual_loss(teacher, teacher, 0.5) == 0


def test_a_query_in_an_ignored_area_is_excused_unless_it_is_on_someone():
    batch = {
        "boxes": torch.tensor([[[0.0, 0, 50, 50], [40, 40, 48, 48]]]),
        "classes": torch.tensor([[IGNORED, 0]]),
    }
    centred = torch.tensor([[[10.0, 10, 8, 8], [44, 44, 8, 8], [80, 80, 8, 8]]])
    assert excused(torch.ones(1, 3, 1), centred, batch).flatten().tolist() == [-20, 1, 1]
