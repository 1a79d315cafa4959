import numpy as np
import pytest

from skysweep.core.errors import InputError
from skysweep.lab.simulate.body import ACTIONS
from skysweep.lab.simulate.figures import Sun, draw_person

OVERCAST = Sun(0, 60, 0)
GREEN = (0, 255, 0)


def drawn(seed, x=100, y=120, **options):
    image = np.full((200, 200, 3), GREEN, np.uint8)
    box = draw_person(image, x, y, 0.03, np.random.default_rng(seed), **options)
    return np.abs(image.astype(int) - GREEN).max(2) > 50, box


@pytest.mark.parametrize("action", ACTIONS)
def test_the_box_is_tight_round_the_person(action):
    for seed in range(8):
        changed, box = drawn(seed, action=action, sun=OVERCAST)
        rows, columns = np.nonzero(changed)
        assert box == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=1.6)


def test_the_shadow_falls_away_from_the_sun_and_outside_the_box():
    changed, (x0, _, x1, _) = drawn(0, action="standing", tilt_deg=45, sun=Sun(90, 35, 0.6))
    columns = np.nonzero(changed)[1]
    assert columns.min() < x0 - 40
    assert columns.max() < x1 + 5


def test_people_have_their_real_size():
    def length_m(action, tilt_deg):
        boxes = np.array([drawn(seed, action=action, tilt_deg=tilt_deg)[1] for seed in range(12)])
        return 0.03 * np.median((boxes[:, 2:] - boxes[:, :2]).max(1))

    assert 1.5 < length_m("standing", 80) < 1.9
    assert 0.4 < length_m("standing", 0) < 0.8
    assert 1.3 < length_m("lying", 0) < 2


def test_the_box_is_cut_to_the_picture():
    changed, box = drawn(0, x=0, action="lying")
    assert box[0] == 0 < box[2]
    assert changed.any()
    changed, box = drawn(0, x=-500)
    assert box[0] == box[2]
    assert not changed.any()


def test_an_unknown_action_is_named():
    with pytest.raises(InputError, match="flying"):
        drawn(0, action="flying")
