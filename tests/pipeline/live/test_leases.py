import threading
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.errors import ServiceError
from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.log import PARTITIONS
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.leases import Leases, balance
from skysweep.pipeline.live.worker import Worker
from skysweep.search.store import keys
from tests.pipeline.rig import ingesting, send
from tests.support import wait_for, write_counter_video

partitions, names = st.integers(0, PARTITIONS - 1), st.sampled_from("abcdef")


@given(
    st.dictionaries(partitions, names),
    st.sets(names, min_size=1),
    st.dictionaries(partitions, st.integers(1, 5)),
)
def test_the_plan_covers_everything_evenly_and_then_stays(before, alive, drones):
    after = balance(before, alive, drones)
    assert after.keys() == set(range(PARTITIONS)) and set(after.values()) <= alive
    loads = {one: sum(count for part, count in drones.items() if after[part] == one) for one in alive}
    assert all(loads[after[part]] - min(loads.values()) <= count for part, count in drones.items())
    assert balance(after, alive, drones) == after


def test_a_newcomer_takes_only_its_share_and_a_death_moves_only_the_dead_actors():
    drones = dict.fromkeys(range(12), 1)
    two = balance({}, "ab", drones)
    three = balance(two, "abc", drones)
    assert Counter(three[part] for part in drones) == {"a": 4, "b": 4, "c": 4}
    assert all(three[part] in (two[part], "c") for part in two)
    rest = balance(three, "bc", drones)
    assert all(rest[part] == owner for part, owner in three.items() if owner != "a")


def test_partitions_are_handed_on_and_never_shared(store):
    first, second = Leases(store, 0), Leases(store, 1)
    assert store.leases.unowned_partitions() == PARTITIONS
    assert len(first.renew()) == PARTITIONS
    assert second.renew() == set()
    kept, given = first.renew(), second.renew()
    assert (len(kept), len(given), kept & given) == (16, 16, set())
    first.leave()
    assert len(second.renew()) == PARTITIONS


def test_an_actor_that_was_given_up_for_dead_commits_nothing(store, redis_settings, tmp_path):
    with ingesting(store, Models(redis_settings, 1), deferred=lambda _: True) as consumer:
        send(redis_settings, read_file(write_counter_video(tmp_path / "a.mp4", 1), "alpha", pytest.fail))
        store.redis.delete("skysweep:server:actors")
        Leases(store, 1).renew()
        with pytest.raises(ServiceError, match="another actor"):
            while True:
                consumer.step(0.01)
    assert store.redis.keys("skysweep:log:offsets*") == store.redis.keys("skysweep:deferred*") == []


@contextmanager
def working(settings, index):
    stop = threading.Event()
    thread = threading.Thread(target=Worker(settings, index, stop).run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_workers_follow_the_operation_and_take_over_from_each_other(store, redis_settings, tmp_path):
    redis, video = store.redis, write_counter_video(tmp_path / "a.mp4", 2)
    chunks = list(read_file(video, "alpha", pytest.fail))

    def all_say(state):
        said = f"{store.operation.current().id}:{state}".encode()
        return wait_for(lambda: redis.mget(map(keys.heartbeat, (0, 1))) == [said, said])

    with ExitStack() as zero, ExitStack() as one:
        for index, exits in enumerate((zero, one)):
            exits.enter_context(working(redis_settings, index))
        all_say("open")
        wait_for(lambda: {each.index for each in store.leases.owners().values()} == {0, 1})
        store.operation.change(state="closed")
        all_say("closed")
        send(redis_settings, chunks)
        store.operation.change(id="second")
        all_say("closed")
        assert store.drones() == []
        (zero, one)[store.leases.owner_of("alpha").index].close()
        store.operation.change(state="open")
        wait_for(lambda: (drone := store.drone("alpha")).ended and not drone.deferred_s)
        assert store.drone("alpha").frames_analysed >= 2
    assert redis.keys("skysweep:server:heartbeat:*") == []
