import numpy as np
import pytest

from skysweep.pipeline.analysis.priors import rescore


def scored(scores, sizes_m=None, spacing_px=100, off_nadir_deg=45):
    boxes = np.array([[n * spacing_px, 0, n * spacing_px + 30, 30] for n in range(len(scores))], np.float32)
    sizes_m = np.array(sizes_m or [np.nan] * len(scores))
    angles_deg = np.full(len(scores), off_nadir_deg)
    return rescore(boxes.reshape(-1, 4), np.array(scores, np.float32), sizes_m, angles_deg).tolist()


def test_ordinary_boxes_and_crowds_keep_their_scores():
    assert scored([]) == []
    assert scored([0.9, 0.6, 0.2], [1.7, 0.9, np.nan]) == pytest.approx([0.9, 0.6, 0.2])
    assert scored([0.8] * 30 + [0.3] * 20, spacing_px=50) == pytest.approx([0.8] * 30 + [0.3] * 20)


def test_what_is_too_small_or_large_for_a_person_ranks_low():
    assert max(scored([0.8, 0.8], [0.15, 5])) < 0.2


@pytest.mark.parametrize("off_nadir_deg", [0, 30, 60, 82])
def test_a_crouching_child_keeps_their_score_from_any_angle(off_nadir_deg):
    assert scored([0.75], [0.5], off_nadir_deg=off_nadir_deg) == pytest.approx([0.75])


def test_clutter_lowers_a_fair_box_but_not_a_clear_one_below_an_alert():
    clear, fair, *_ = scored([0.97, 0.7, *[0.2] * 40])
    assert fair < 0.5 < 0.7 < clear


def test_people_side_by_side_both_stand_but_a_weak_box_on_someone_does_not():
    assert scored([0.9, 0.9], spacing_px=25) == pytest.approx([0.9, 0.9])
    assert scored([0.9, 0.8], spacing_px=12)[1] < 0.4
    assert scored([0.97, 0.55], spacing_px=25)[1] < 0.2
