from hypothesis import given
from hypothesis import strategies as st

from skysweep.server.cluster.scaling import ScalingPolicy


def counts(scaler, seconds, cores_of_work, streams=100, start_s=0, room=32):
    """The count each second, where the work is shared evenly among the actors that have room."""
    history = []
    for now_s in range(start_s, start_s + seconds):
        working = min(scaler.count, room)
        history.append(scaler.update(now_s, [min(cores_of_work / working, 1)] * working, streams))
    return history


def test_it_grows_within_a_minute_and_shrinks_only_after_a_battery_swap():
    scaler = ScalingPolicy(2, 32)
    assert counts(scaler, 60, 10)[-1] >= 10 / 0.7
    quiet = counts(scaler, 400, 0, streams=0, start_s=60)
    assert quiet[280] == quiet[0]
    assert quiet[-1] == 2


def test_a_burst_adds_nothing():
    scaler = ScalingPolicy(2, 32)
    counts(scaler, 30, 0.5)
    assert set(counts(scaler, 10, 20, start_s=30) + counts(scaler, 30, 0.5, start_s=40)) == {2}


def test_it_does_not_ask_for_more_and_more_while_nodes_boot():
    assert max(counts(ScalingPolicy(2, 32), 600, 20, room=2)) == 4


@given(st.integers(1, 8), st.integers(1, 32), st.floats(0, 40), st.integers(0, 50))
def test_a_steady_load_settles_within_the_limits(fewest, most, work, streams):
    history = counts(ScalingPolicy(fewest, most), 800, work, streams)
    assert all(fewest <= count <= max(fewest, min(most, streams)) for count in history)
    assert len(set(history[-300:])) == 1
    assert history[-1] >= min(work, most, streams)
