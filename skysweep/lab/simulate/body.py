"""Posed and dressed human bodies, built of tapered capsules."""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysweep.core.errors import InputError

Vector = NDArray[np.float64]
ACTIONS = ("standing", "walking", "running", "waving", "sitting", "crouching", "lying", "handshaking")
_ACTION_SHARES = (0.22, 0.3, 0.06, 0.08, 0.12, 0.06, 0.16, 0.0)

# Blue, green, red.
_SKINS = np.array([(160, 185, 230), (130, 160, 210), (100, 135, 185), (70, 100, 145), (45, 62, 95)])
_HAIRS = np.array([(20, 20, 24), (24, 26, 30), (30, 42, 62), (45, 70, 105), (105, 150, 180), (165, 165, 170)])
_TROUSERS = np.array(
    [(26, 24, 24), (62, 40, 30), (120, 82, 55), (165, 135, 105), (75, 75, 75), (115, 150, 170)]
)


@dataclass(frozen=True)
class Body:
    """Capsules in metres east, north and up from the middle of the ground that the body covers."""

    ends_m: Vector
    """Capsules × 2 × 3."""
    radii_m: Vector
    """Capsules × 2."""
    colours: Vector
    """Capsules × 3."""
    texture_seed: int


class _Limb(NamedTuple):
    """Degrees forward of hanging straight down and out to the side, for the upper and the lower bone."""

    upper_swing: float
    upper_spread: float
    lower_swing: float
    lower_spread: float


class _Posture(NamedTuple):
    lean_deg: float
    arms: list[_Limb]
    legs: list[_Limb]


def _posture(action: str, rng: np.random.Generator, swing: float) -> _Posture:
    between = rng.uniform
    lean = between(-3, 8)
    arms = [_Limb(between(-10, 15), between(5, 20), rng.choice((10, 20, 95)), between(-25, 10)) for _ in "lr"]
    legs = [_Limb(between(-5, 8), between(1, 9), between(-8, 2), between(0, 6)) for _ in "lr"]
    if action in ("walking", "running"):
        reach, elbow, lean = (between(10, 28), 20, lean) if action == "walking" else (between(25, 45), 85, 14)
        reach *= swing
        legs = [_Limb(reach, 3, reach * between(0, 0.8), 1), _Limb(-0.6 * reach, 3, -1.7 * reach, 1)]
        arms = [_Limb(ahead, between(6, 14), ahead + elbow, 0) for ahead in (-reach, reach)]
    elif action == "waving":
        for side in range(rng.integers(1, 3)):
            lowered = 1 - swing
            arms[side] = _Limb(0, between(85, 150) - 15 * lowered, 0, between(130, 185) - 35 * lowered)
    elif action == "handshaking":
        arms[1] = _Limb(between(25, 50), -10, between(70, 95), -20)
        return _Posture(lean, arms, legs)
    elif action == "sitting":
        lean, knees_up = between(-25, 25), between(0, 45)
        legs = [_Limb(90 + knees_up, between(3, 28), 88 - 1.2 * knees_up, between(-25, 10)) for _ in "lr"]
        arms = [_Limb(35, 12, 85, -15) if lean > 0 else _Limb(-30, 18, -20, 10) for _ in "lr"]
    elif action == "crouching":
        lean = between(25, 60)
        legs = [_Limb(between(75, 105), between(8, 22), between(-55, -35), 0) for _ in "lr"]
        arms = [_Limb(between(10, 45), 14, between(30, 90), -5) for _ in "lr"]
    elif action == "lying":
        arms = [_Limb(0, spread, 0, spread + between(-40, 70)) for spread in 5 + 140 * rng.random(2) ** 2]
        legs = [_Limb(0, spread, 0, spread * between(-0.7, 1)) for spread in 2 + 30 * rng.random(2) ** 2]
    elif action == "curled":
        lean = between(5, 30)
        legs = [_Limb(between(10, 80), -3, between(-55, 0), 0) for _ in "lr"]
        arms = [_Limb(between(20, 80), -10, between(60, 160), -10) for _ in "lr"]
    side_order = int(rng.choice((-1, 1)))
    return _Posture(lean, arms[::side_order], legs[::side_order])


def _bone(length_m: float, swing_deg: float, spread_deg: float) -> Vector:
    swing, spread = math.radians(swing_deg), math.radians(spread_deg)
    hang = length_m * math.cos(spread)
    return np.array([length_m * math.sin(spread), hang * math.sin(swing), -hang * math.cos(swing)])


def _turn(axis: int, angle_deg: float) -> Vector:
    cosine, sine = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    matrix = np.array([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
    return np.roll(matrix, (axis, axis), (0, 1))


def _cloth(rng: np.random.Generator) -> Vector:
    kind = rng.random()
    if kind < 0.22:
        saturation, value = rng.uniform(0, 0.35), rng.uniform(0.08, 0.28)
    elif kind < 0.4:
        saturation, value = rng.uniform(0, 0.1), rng.uniform(0.6, 1)
    elif kind < 0.65:
        saturation, value = rng.uniform(0.1, 0.5), rng.uniform(0.3, 0.8)
    else:
        saturation, value = rng.uniform(0.55, 0.9), rng.uniform(0.55, 0.95)
    hue = (rng.choice((0.0, 0.07, 0.6, rng.random())) + rng.normal(0, 0.03)) % 1
    return np.array(colorsys.hsv_to_rgb(hue, saturation, 255 * value)[::-1])


_Capsule = tuple[Vector, Vector, float, float, Vector]


def _dress(posture: _Posture, top: Vector, rng: np.random.Generator) -> list[_Capsule]:
    """A 1.75 m body with its pelvis at the origin, facing +y."""
    skin = rng.choice(_SKINS) * rng.uniform(0.9, 1.05)
    trousers = rng.choice(_TROUSERS) * rng.uniform(0.8, 1.2) if rng.random() < 0.8 else _cloth(rng)
    hair = rng.choice(_HAIRS) if rng.random() < 0.75 else _cloth(rng)
    shoes = np.full(3, rng.choice((25.0, 50.0, 210.0)))
    sleeves = top if rng.random() < 0.85 else _cloth(rng)
    forearms = skin if rng.random() < 0.4 else sleeves
    shins = skin if rng.random() < 0.2 else trousers

    trunk = _turn(0, -posture.lean_deg)

    def at(right_m: float, forward_m: float, up_m: float) -> Vector:
        return np.asarray(trunk @ (right_m, forward_m, up_m))

    capsules: list[_Capsule] = [
        (at(-0.16, 0, 0.48), at(0.16, 0, 0.48), 0.068, 0.068, top),
        (at(0, 0, 0.52), at(0, 0.02, 0.64), 0.052, 0.048, skin),
        (at(0, 0.04, 0.65), at(0, 0.03, 0.7), 0.07, 0.085, skin),
        (at(0, -0.005, 0.72 - 0.2 * rng.random() ** 5), at(0, 0.015, 0.73), 0.082, 0.094, hair),
    ]
    for side, arm, leg in zip((-1, 1), posture.arms, posture.legs, strict=True):
        shoulder, hip = at(side * 0.19, 0, 0.47), np.array([side * 0.08, 0, 0])
        elbow = shoulder + _bone(0.29, arm.upper_swing, side * arm.upper_spread)
        forearm = _bone(0.25, arm.lower_swing, side * arm.lower_spread)
        knee = hip + _bone(0.43, leg.upper_swing, side * leg.upper_spread)
        ankle = knee + _bone(0.42, leg.lower_swing, side * leg.lower_spread)
        capsules += [
            (at(side * 0.055, 0, 0.1), at(side * 0.065, 0.005, 0.41), 0.112, 0.118, top),
            (shoulder, elbow, 0.058, 0.047, sleeves),
            (elbow, elbow + forearm, 0.045, 0.035, forearms),
            (elbow + forearm, elbow + 1.35 * forearm, 0.03, 0.033, skin),
            (hip, knee, 0.096, 0.066, trousers),
            (knee, ankle, 0.063, 0.046, shins),
            (ankle, ankle + _bone(0.16, leg.lower_swing + 78, side * 12), 0.048, 0.042, shoes),
        ]
    if rng.random() < 0.2:
        capsules.append((at(0, -0.17, 0.2), at(0, -0.16, 0.38), 0.14, 0.13, _cloth(rng)))  # a rucksack
    return capsules


def random_body(
    rng: np.random.Generator,
    action: str | None = None,
    top: Sequence[float] | None = None,
    heading_deg: float | None = None,
    swing: float = 1.0,
) -> Body:
    """Someone of any build and clothes. `action` is one of `ACTIONS`; `top` colours the jacket.

    As `swing` goes from 1 to −1 and back, they take two steps or wave once.
    """
    if action is None:
        action = str(rng.choice(ACTIONS, p=_ACTION_SHARES))
    elif action not in ACTIONS:
        raise InputError(f"unknown action {action!r}: choose from {', '.join(ACTIONS)}")
    jacket = _cloth(rng) if top is None else np.array(top, float)
    curled = action == "lying" and rng.random() < 0.35
    capsules = _dress(_posture("curled" if curled else action, rng, swing), jacket, rng)
    turn_deg = rng.uniform(0, 360)
    rotation = _turn(2, turn_deg if heading_deg is None else -heading_deg)
    if action == "lying":
        rotation = rotation @ _turn(0, 90) @ _turn(2, rng.choice((-80, 80) if curled else (0, 180)))
    size = rng.uniform(0.88, 1.08)
    ends_m = size * np.array([capsule[:2] for capsule in capsules]) @ rotation.T
    radii_m = size * rng.uniform(0.95, 1.25) * np.array([capsule[2:4] for capsule in capsules])
    ends_m[..., :2] -= (ends_m.min((0, 1)) + ends_m.max((0, 1)))[:2] / 2
    ends_m[..., 2] -= (ends_m[..., 2] - radii_m).min()
    return Body(ends_m, radii_m, np.array([capsule[4] for capsule in capsules]), int(rng.integers(2**31)))
