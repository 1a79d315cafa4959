"""What must hold of a replay, whatever struck it."""

import time

from skysweep.lab.loadtest.scoring import alerts_in, pair
from tests.faults.replay import PATIENCE_S, Replay
from tests.support import wait_for

RESUMES_WITHIN_S = 30


def outcome(lap, people):
    """Who was found, and how many alerts there were: a duplicate or a false alert would add one."""
    alerts = alerts_in(lap)
    return sorted(pair(alerts, people)), len(alerts)


def without_fault(rig, flights):
    """The outcome of one lap by both drones, and of one by the first alone."""
    with Replay(rig, flights) as replay:
        replay.flood(f"alone-{replay.run}", laps=1)
        replay.land()
        laps = replay.found([replay.plots[0], *replay.extra_plots])
    outcomes = [outcome(lap, flights[0].people) for lap in laps]
    assert outcomes == [([0, 1, 2, 3, 4], 5)] * 2
    return outcomes


def check(rig, flights, expected, fault, record):
    record("profile", rig.profile)
    record("fault", fault.__name__.replace("_", " "))
    wait_for(rig.is_whole, PATIENCE_S)
    with Replay(rig, flights) as replay:
        wait_for(lambda: replay.editor.acknowledged and replay.shown_until(), PATIENCE_S)
        struck_at = time.time()
        returned_at = fault(rig, replay)
        record("back_s", f"{returned_at - struck_at:.1f}")
        resumed_s = replay.wait_until_working(since=returned_at)
        replay.land()
        # A doomed process can go on answering for a moment, so a later failure counts too.
        resumed_s = max(resumed_s, wait_for(lambda: replay.editor.recovered_at, PATIENCE_S) - returned_at)
        record("resumed_s", f"{resumed_s:.1f}")
    found = [outcome(lap, flights[0].people) for lap in replay.found([*replay.plots, *replay.extra_plots])]
    wanted = [expected[0]] * len(replay.plots) + [expected[1]] * len(replay.extra_plots)
    record("people", f"{sum(len(who) for who, _ in found)}/{sum(len(who) for who, _ in wanted)}")
    record("edits", len(replay.editor.acknowledged))
    assert found == wanted
    assert replay.editor.lost() == []
    if replay.loses_nothing:
        assert [each["gap_s"] for each in replay.states().values()] == [0] * len(replay.states())
    assert resumed_s < RESUMES_WITHIN_S
