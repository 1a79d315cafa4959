"""How sightings add up to a confidence."""

import math
from collections.abc import Sequence

KEPT_SCORES = 6

_WORTHLESS_SCORE = 0.15
"""A box this weak is as likely on clutter as on a person, so seeing it again says nothing."""

_REPEAT_DISCOUNT = 0.35
"""A rock that fooled one look will fool the next, so each counts about a third of the one before."""


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-3), 1 - 1e-3)
    return math.log(chance / (1 - chance))


def confidence(scores: Sequence[float], sightings: int, misses: int, shift: float = 0.0) -> float:
    """The chance of a person, from the best `scores` (strongest first) and the looks that saw nothing.

    `shift` is a second opinion's, in log odds.
    """
    total = log_odds(scores[0]) + shift
    for rank, score in enumerate(scores[1:], start=1):
        total += _REPEAT_DISCOUNT**rank * max(log_odds(score) - log_odds(_WORTHLESS_SCORE), 0)
    total += math.log(sightings / (sightings + misses))
    return 1 / (1 + math.exp(-total))
