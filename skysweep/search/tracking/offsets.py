"""The offset between two drones' positions, estimated from the people that both have seen."""

import math

import numpy as np

from skysweep.geo.camera import Points
from skysweep.geo.plane import Vectors

NEIGHBOURHOOD_M = 12.0

_STEPS = np.linspace(-3.5, 3.5, 35)
_STEP = 7 / 34
_PRIOR = np.exp(-0.5 * (_STEPS[:, None] ** 2 + _STEPS**2)).ravel()
_PRIOR /= _PRIOR.sum()
_LEAST_DENSITY = 0.003
_NOISES = (1, 2)
_NOISE_SHARES = 0.6, 0.4
"""The noise may be as given, or twice that."""


def pair_densities(
    gaps_m: Vectors, our_weights: Points, their_weights: Points, bias_m: float, noise_m: float
) -> Points:
    """The density of each of our points (rows) if it is each of theirs (columns), from the gaps between them.

    The offset has the standard deviation `bias_m` until points line up. Each row uses the offset as the
    other rows show it: a lone pair would otherwise always confirm itself.
    """
    noises_m = [max(each * noise_m, 0.7 * _STEP * bias_m) for each in _NOISES]
    # The axes are the noise, east or north, our point, their point, and the offset.
    misfits_m2 = (np.array([gaps_m.real, gaps_m.imag])[..., None] - _STEPS * bias_m) ** 2
    fits = np.exp(np.multiply.outer([-0.5 / each**2 for each in noises_m], misfits_m2))
    east = fits[:, 0] / np.array([math.tau * each**2 for each in noises_m])[:, None, None, None]
    north = fits[:, 1]
    # In a crowd, a wrong offset lines two people up by chance.
    chance = _LEAST_DENSITY + (np.abs(gaps_m) < NEIGHBOURHOOD_M) @ their_weights / (
        np.pi * NEIGHBOURHOOD_M**2
    )
    weights = (our_weights / chance)[:, None, None] * their_weights[:, None]
    support = ((east * weights).swapaxes(2, 3) @ north).reshape(2, len(gaps_m), -1)
    support += 1
    support /= (support @ _PRIOR)[..., None]
    log_total = np.log(support).sum(1, keepdims=True)
    peak = log_total.max(2, keepdims=True)
    # The second term stands for the two drones sharing nobody, so that a chance alignment is not believed.
    posterior = np.exp(log_total - peak) / support
    posterior += np.exp(-peak)
    posterior *= _PRIOR
    densities = ((east @ posterior.reshape(2, -1, len(_STEPS), len(_STEPS))) * north).sum(-1)
    close, loose = densities / posterior.sum(2, keepdims=True)
    mixed: Points = _NOISE_SHARES[0] * close + _NOISE_SHARES[1] * loose
    return mixed
