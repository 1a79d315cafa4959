"""What the detector cannot know of a box: its size in metres, and what else is in the frame."""

import numpy as np
from scipy.special import expit, logit

from skysweep.geo.camera import Points
from skysweep.vision.boxes import areas, intersections
from skysweep.vision.types import Floats

# Log odds by a box's longer side. Only someone standing straight below the drone is under 0.85 m.
_SIZES_M = (0.45, 0.85, 2.4, 4.0)
_SIZE_LOG_ODDS = (-3.0, 0.0, 0.0, -3.0)

_USUAL_WEAK_BOXES = 6
_TOUCHING_SHARE = 0.1
_PART_DISCOUNT, _MOST_PART_LOG_ODDS = 0.6, 2.0
_COVERED_LOG_ODDS = (0.2, 0.45), (0.0, 2.0)


def rescore(boxes: Floats, scores: Floats, sizes_m: Points) -> Points:
    """Scores, strongest first, lowered where they are less to be believed. `sizes_m` is NaN where unknown."""
    log_odds = logit(np.clip(scores.astype(np.float64), 1e-4, 1 - 1e-4))
    # Ground that raises many weak boxes, as scree and sand do, raises some strong ones too.
    weak, strong = (log_odds < 0).sum(), (log_odds >= 0).sum()
    log_odds -= np.log(max(weak / (_USUAL_WEAK_BOXES + strong), 1))
    log_odds += np.nan_to_num(np.interp(sizes_m, _SIZES_M, _SIZE_LOG_ODDS))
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
    rescored: Points = expit(log_odds - doubts)
    return rescored
