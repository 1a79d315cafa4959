"""The offset between two drones' positions, estimated from the people that both have seen."""

import numpy as np

from skysweep.geo.camera import Points

_STEPS = np.linspace(-3.5, 3.5, 35)
_PRIOR = np.exp(-0.5 * (_STEPS[:, None] ** 2 + _STEPS**2))
_PRIOR /= _PRIOR.sum()
_NEIGHBOURHOOD_M = 12.0
_LEAST_DENSITY = 0.003


def pair_densities(
    ours_m: Points,
    our_weights: Points,
    theirs_m: Points,
    their_weights: Points,
    bias_m: float,
    noise_m: float,
) -> Points:
    """The density of each of our points (rows) if it is each of theirs (columns).

    The offset has the standard deviation `bias_m` until points line up. Each row uses the offset as the
    other rows show it: a lone pair would otherwise always confirm itself.
    """
    grid_m = _STEPS * bias_m
    noise_m = max(noise_m, 0.7 * (grid_m[1] - grid_m[0]))
    gaps_m = (ours_m[:, None] - theirs_m[None])[..., None] - grid_m
    fits = np.exp(-0.5 * (gaps_m / noise_m) ** 2) / (np.sqrt(2 * np.pi) * noise_m)
    east, north = fits[:, :, 0], fits[:, :, 1]
    lined_up = (east * their_weights[:, None]).transpose(0, 2, 1) @ north
    # In a crowd, a wrong offset lines two people up by chance.
    near = np.linalg.norm(ours_m[:, None] - theirs_m, axis=-1) < _NEIGHBOURHOOD_M
    chance = _LEAST_DENSITY + near @ their_weights / (np.pi * _NEIGHBOURHOOD_M**2)
    support = 1 + lined_up * (our_weights / chance)[:, None, None]
    log_support = np.log(support / (support * _PRIOR).sum((1, 2), keepdims=True))
    # The 0 stands for the two drones sharing nobody, so that a chance alignment is not believed.
    log_ratios = np.logaddexp(log_support.sum(0) - log_support, 0)
    posterior = _PRIOR * np.exp(log_ratios - log_ratios.max((1, 2), keepdims=True))
    posterior /= posterior.sum((1, 2), keepdims=True)
    densities: Points = ((east @ posterior) * north).sum(-1)
    return densities
