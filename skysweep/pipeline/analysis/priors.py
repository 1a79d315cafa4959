"""What the detector cannot know of a box: its size in metres, and what else is in the frame."""

import numpy as np
from scipy.special import expit, logit

from skysweep.geo.camera import Points
from skysweep.vision.boxes import areas, intersections
from skysweep.vision.types import Floats

# The smallest person is a child who sits or crouches. From straight above, only their width shows.
_CHILD_WIDTH_M, _CHILD_HEIGHT_M = 0.3, 0.5
# Doubt starts at an adult who lies with their arms stretched out, and is full at the length of a car.
_TOO_LONG_M = 2.4, 4.0
_MOST_SIZE_LOG_ODDS = 3.0

_LEAST_SCORE = 1e-3
"""The merger weighs matches by score, so a sighting at 0 could never be followed."""

_USUAL_WEAK_BOXES = 6
_TOUCHING_SHARE = 0.1
_PART_DISCOUNT, _MOST_PART_LOG_ODDS = 0.6, 2.0
_COVERED_LOG_ODDS = (0.2, 0.45), (0.0, 2.0)


def rescore(boxes: Floats, scores: Floats, sizes_m: Points, off_nadir_deg: Points) -> Points:
    """Scores, strongest first, lowered where they are less to be believed. They rank boxes and remove none.

    `sizes_m` are the boxes' longer sides, and `off_nadir_deg` how far from straight down each is seen.
    Both are NaN where unknown.
    """
    log_odds = logit(np.clip(scores.astype(np.float64), 1e-4, 1 - 1e-4))
    # Ground that raises many weak boxes, as scree and sand do, raises some strong ones too.
    weak, strong = (log_odds < 0).sum(), (log_odds >= 0).sum()
    log_odds -= np.log(max(weak / (_USUAL_WEAK_BOXES + strong), 1))
    log_odds -= _size_doubts(sizes_m, off_nadir_deg)
    # A box that touches a much stronger one is often that person's legs or pack.
    margins = (boxes[:, 2:] - boxes[:, :2]) * _TOUCHING_SHARE
    grown = (boxes + np.hstack([-margins, margins])).astype(np.float32)
    outdone = ((intersections(grown, grown) > 0) * (log_odds - log_odds[:, None])).max(1, initial=0)
    # One that lies largely on any stronger box is usually the same person again.
    shared = intersections(boxes, boxes) / np.minimum.outer(areas(boxes), areas(boxes))
    covered = np.tril(shared, -1).max(1, initial=0)
    doubts = np.minimum(_PART_DISCOUNT * outdone, _MOST_PART_LOG_ODDS) + np.interp(
        covered, *_COVERED_LOG_ODDS
    )
    rescored: Points = np.maximum(expit(log_odds - doubts), _LEAST_SCORE)
    return rescored


def _size_doubts(sizes_m: Points, off_nadir_deg: Points) -> Points:
    """Log odds against boxes that no person would fill. They are greatest at half the smallest person."""
    angles = np.radians(off_nadir_deg)
    smallest_m = np.hypot(_CHILD_WIDTH_M * np.cos(angles), _CHILD_HEIGHT_M * np.sin(angles))
    too_small = np.interp(sizes_m / smallest_m, (0.5, 1), (1, 0))
    too_long = np.interp(sizes_m, _TOO_LONG_M, (0, 1))
    doubts: Points = _MOST_SIZE_LOG_ODDS * np.nan_to_num(too_small + too_long)
    return doubts
