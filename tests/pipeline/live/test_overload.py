"""The real actor on a clock of the test's own, so that minutes of overload take seconds on any machine."""

import itertools
from bisect import bisect_right
from collections import defaultdict
from contextlib import closing
from types import SimpleNamespace

import pytest

from skysweep.footage.transport.chunking import read_file
from skysweep.footage.transport.log import LogPosition, Record, partition_of
from skysweep.footage.transport.messages import encode
from skysweep.pipeline.analysis.frame_analyser import FrameAnalyser
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live.consumer import Consumer
from skysweep.pipeline.live.leases import Leases
from skysweep.search.incidents.looks import Look
from skysweep.search.tracking.merger import Merger
from skysweep.vision.types import Weather
from tests.support import write_counter_video

SECONDS, START = 60, 1.8e9


class World:
    """A clock, a log whose records appear as it runs, and a detector that only takes time."""

    name, retention_hours = "test", 1

    def __init__(self, chunks, speeds, look_s, skew_s):
        self.now, self.look_s, self.skew_s, self.looks = START, look_s, skew_s, defaultdict(list)
        sent = [
            (
                START + (chunk.packets[-1].video_time_s if chunk.packets else SECONDS) / speed + n / 17,
                drone,
                chunk,
            )
            for n, (drone, speed) in enumerate(speeds.items())
            for chunk in chunks
        ]
        self.held = defaultdict(list)
        for at, drone, chunk in sorted(sent, key=lambda each: each[0]):
            recording = chunk.recording.model_copy(update={"drone": drone})
            message, part = encode(chunk.model_copy(update={"recording": recording})), partition_of(drone)
            self.held[part].append(Record(part, LogPosition(len(self.held[part]), at), drone, message))

    def time(self):
        return self.now + self.skew_s

    monotonic = perf_counter = time

    def reader(self):
        return self

    def follow(self, after):
        self.next = {part: place.offset + 1 if place else 0 for part, place in after.items()}

    def records(self, part, first):
        end = bisect_right(self.held[part], self.now, key=lambda each: each.place.arrived_at)
        yield from self.held[part][first:end]

    def read(self, timeout_s):
        self.now += 0.001
        found = [
            each for part, at in self.next.items() for each in itertools.islice(self.records(part, at), 8)
        ]
        self.next |= {each.partition: each.place.offset + 1 for each in found}
        self.now += 0 if found else timeout_s
        return found

    def analyse(self, frame):
        self.now += self.look_s
        weather = Weather(*[0.0] * len(Weather._fields))
        return Look(frame.recording, frame.video_time_s, frame.location, (64, 64), weather, [])

    def tidy(self, *_):
        pass

    def close(self):
        pass


@pytest.fixture(scope="module")
def chunks(tmp_path_factory):
    path = tmp_path_factory.mktemp("overload") / "flight.mp4"
    return list(read_file(write_counter_video(path, SECONDS, 2, size=(64, 64), bf=0), "any", pytest.fail))


@pytest.fixture
def fly(store, redis_settings, chunks, monkeypatch):
    def fly(speeds, look_s, skew_s=0.0):
        world, models = World(chunks, speeds, look_s, skew_s), Models(redis_settings, threads=1)
        for module in ("consumer", "partitions", "drone_state", "context", "session", "backlog"):
            monkeypatch.setattr(f"skysweep.pipeline.live.{module}.time", world)
        monkeypatch.setattr("skysweep.pipeline.live.leases.LEASE_S", 1e9)
        monkeypatch.setattr("skysweep.search.store.leases.LEASE_S", 1e9)
        monkeypatch.setattr(FrameAnalyser, "analyse", world.analyse)
        merge = Merger.merge

        def noted(merger, look):
            seen = SimpleNamespace(at_s=look.video_time_s, session=look.session, live=look.lag_s is not None)
            seen.latency_s = world.now - START - look.video_time_s
            world.looks[look.recording.drone].append(seen)
            merge(merger, look)

        monkeypatch.setattr(Merger, "merge", noted)
        with closing(Consumer(world, store, models, Leases(store, 0))) as consumer:
            while world.now < START + SECONDS + 5 or not consumer.is_idle or store.backlog.waiting_s():
                consumer.step(0.05)
            world.now += 70
            consumer.commit()
            assert not consumer._drones, "drones that have left must cost no memory"
        for drone in speeds:  # Every keyframe once, and each session in order.
            looks = world.looks[drone]
            assert sorted(each.at_s for each in looks if each.at_s % 1 == 0) == list(range(SECONDS))
            for session in {each.session for each in looks}:
                times_s = [each.at_s for each in looks if each.session == session]
                assert all(0 < later - earlier <= 1 for earlier, later in itertools.pairwise(times_s))
            assert (store.drone(drone).gap_s, store.drone(drone).errors) == (0, 0)
        return {drone: [each for each in looks if each.live] for drone, looks in world.looks.items()}

    return fly


def test_at_three_times_capacity_all_drones_take_turns_in_time(fly):
    live = fly({f"drone {number}": 1 for number in range(15)}, look_s=0.2, skew_s=-40)
    assert max(each.latency_s for looks in live.values() for each in looks) < 5
    counts = [len(looks) for looks in live.values()]
    assert min(counts) >= 0.6 * max(counts)
    assert sum(counts) * 0.2 > 0.75 * SECONDS
    assert sum(counts) / sum(len({each.session for each in looks}) for looks in live.values()) >= 4


def test_an_import_in_the_same_partition_takes_nothing_from_live_drones(fly):
    neighbour = next(name for n in range(999) if partition_of(name := f"drone {n}") == partition_of("card"))
    live = fly({"card": 200, neighbour: 1, "b": 1, "c": 1, "flood": 4}, look_s=0.2, skew_s=40)
    for drone in neighbour, "b", "c":
        assert len(live[drone]) >= SECONDS
        assert max(each.latency_s for each in live[drone]) < 3


def test_nothing_is_deferred_just_below_capacity(fly):
    live = fly({f"drone {number}": 1 for number in range(5)}, look_s=0.19)
    assert all(len(looks) >= SECONDS for looks in live.values())
