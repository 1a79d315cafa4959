"""Each fault strikes a replay in flight, and returns the time at which the part was back."""

import itertools
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from skysweep.footage.transport.log import partition_of
from skysweep.footage.transport.messages import decode, encode
from tests.faults.replay import PATIENCE_S
from tests.faults.rig import kill, signal_all
from tests.support import fill, run, wait_for

AWAY_S = 4
"""How long a machine stays down."""
CUT_OFF_S = 15
"""Long enough for Ray to give the node up, and for its leases to go to another."""
FLOOD_LAPS = 20
LIVE_S = 5


def _kill_and_await(rig, name, victims=None):
    """Skysweep brings these back itself. The part has returned as soon as a new process bears its name."""
    before = rig.named(name)
    assert before, f"no process is called {name}"
    kill(victims or before)
    wait_for(lambda: set(rig.named(name)) - set(before), PATIENCE_S)
    return time.time()


def ingest_actor(rig, replay):
    return _kill_and_await(rig, "ray::IngestActor", [rig.actor_of(replay.drones[0])])


def serve_replica(rig, replay):
    return _kill_and_await(rig, "ray::ServeReplica")


def redis(rig, replay):
    return _kill_and_await(rig, "redis-server")


def kafka(rig, replay):
    return _kill_and_await(rig, "java")


def triton(rig, replay):
    return _kill_and_await(rig, "tritonserver")


def _power_cut(node):
    node.kill()
    time.sleep(AWAY_S)
    node.start()
    return time.time()


def ray_node(rig, replay):
    return _power_cut(rig.node_of(replay.drones[0])) if rig.nodes else _kill_and_await(rig, "raylet")


def ray_head(rig, replay):
    return _power_cut(rig.nodes[0]) if rig.nodes else _kill_and_await(rig, "gcs_server")


def everything(rig, replay):
    """The clock runs from when the commands are given again, so it includes the whole start."""
    kill(rig.processes())
    time.sleep(AWAY_S)
    returned_at = time.time()
    rig.start()
    return returned_at


def _cut_off(replay, cut, mend):
    cut()
    try:
        time.sleep(CUT_OFF_S)
        taken_over = replay.shown_until() > time.time() - CUT_OFF_S
        assert taken_over, f"no other actor took over: {replay.rig.up.get('status')}"
    finally:
        mend()
    return time.time()


def partition(rig, replay):
    """A node's packets vanish, while its actor lives on and believes that the drones are its own."""
    if not rig.hosts:
        pytest.skip("network namespaces need root; the frozen actor goes silent in the same way")
    host = rig.hosts[rig.nodes.index(rig.node_of(replay.drones[0]))]
    return _cut_off(replay, lambda: host.plug(False), lambda: host.plug(True))


def frozen_actor(rig, replay):
    """It wakes in the middle of work that another has since done."""
    actor = [rig.actor_of(replay.drones[0])]
    return _cut_off(replay, lambda: signal_all(actor, "suspend"), lambda: signal_all(actor, "resume"))


def _tamper(replay, change, errors_expected=False):
    """`change(drone, message, number)` gives what arrives instead, for as long as a lap takes."""
    numbers = defaultdict(itertools.count)
    replay.tamper = lambda drone, message: change(drone, message, next(numbers[drone]))
    time.sleep(replay.flights[0].duration_s)
    replay.tamper = None
    if errors_expected:
        wait_for(
            lambda: [each["errors"] > 0 for each in replay.states().values()] == [True, True], PATIENCE_S
        )
    return time.time()


def duplicated_packets(rig, replay):
    """Each twice at once, and again after five more."""
    sent = defaultdict(list)

    def repeat(drone, message, _):
        sent[drone].append(message)
        return [message, message, *sent[drone][-6:-5]]

    return _tamper(replay, repeat)


def late_packets(rig, replay):
    """One in five is overtaken by the next three, and then the link stalls."""
    held, replay.loses_nothing = {}, False

    def overtake(drone, message, number):
        if number % 5 == 0 and number < 10:
            held[drone] = message
            return []
        if number == 10:
            time.sleep(AWAY_S)
        return [message, held.pop(drone)] if number % 5 == 3 and drone in held else [message]

    return _tamper(replay, overtake)


def _damage(replay, spoil):
    """To each lap's first keyframe, which is always decoded, and every seventh message after it."""
    replay.loses_nothing = False

    def change(drone, message, _):
        chunk = decode(message)
        is_hit = chunk.sequence % 7 == 0 and chunk.packets
        return [spoil(chunk, message) if is_hit else message]

    return _tamper(replay, change, errors_expected=True)


def truncated_packets(rig, replay):
    return _damage(replay, lambda _, message: message[: len(message) // 2])


def undecodable_packets(rig, replay):
    """Well-formed messages whose video is noise."""

    def spoil(chunk, _):
        packets = [each._replace(data=random.Random(0).randbytes(len(each.data))) for each in chunk.packets]
        return encode(chunk.model_copy(update={"packets": packets}))

    return _damage(replay, spoil)


def flooding_drone(rig, replay):
    """Twenty laps of video at once, into the very partition of a live drone, which must stay live."""
    names = (f"flood-{replay.run}-{number}" for number in itertools.count())
    drone = next(name for name in names if partition_of(name) == partition_of(replay.drones[0]))
    with ThreadPoolExecutor(1) as pool:
        flood, until = pool.submit(replay.flood, drone, FLOOD_LAPS), time.time() + 2 * LIVE_S
        while not flood.done() or time.time() < until:
            lag_s = time.time() - replay.shown_until()
            assert lag_s < LIVE_S, f"the live drones fell {lag_s:.1f} s behind"
            time.sleep(0.5)
        flood.result()
    return time.time()


def poisoned_packet(rig, replay):
    """A keyframe that kills whichever actor decodes it, from a drone of its own."""
    drone, flight = f"poisoned-{replay.run}", replay.flights[0]
    recording = flight.chunks[0].recording.model_copy(update={"drone": drone, "edition": ""})
    with replay.outbox(drone) as outbox:
        for chunk in flight.chunks:
            packets = [
                each._replace(data=each.data + b"poison" * (chunk.sequence == 0)) for each in chunk.packets
            ]
            outbox.put(chunk.model_copy(update={"recording": recording, "packets": packets, "poses": []}))
        outbox.drain()

    def is_skipped():
        status = rig.up.get("status")
        states = [(each["gap_s"] > 0, each["deferred_s"]) for each in status["drones"] if each["id"] == drone]
        return states == [(True, 0)] and "crashes the decoder" in str(status["alarms"])

    wait_for(is_skipped, 2 * PATIENCE_S)
    return time.time()


def full_disk(rig, replay):
    """Something else takes every byte. The coordinator goes on, and saves the search to another disk."""
    if not rig.has_small_disk:
        pytest.skip("mounting a small disk needs root")
    hog, edits = rig.up.data_dir / "hog", len(replay.editor.acknowledged)
    try:
        fill(hog)
        wait_for(lambda: len(replay.editor.acknowledged) > edits + 20, PATIENCE_S)
        assert f"the disk of {rig.up.data_dir} is full" in str(rig.up.get("status")["alarms"])
        assert rig.http.get("/api/v1/exports/incidents.gpx").is_success
        saved = run(
            "operation", "archive", rig.folder / f"{replay.run}.skysweep", "--data-dir", rig.up.data_dir
        )
        assert saved.returncode == 0, saved.stderr
    finally:
        hog.unlink()
    return time.time()
