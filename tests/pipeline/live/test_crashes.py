"""Video that kills the process which decodes it. `make faults` does the same to real actors."""

import json
from unittest.mock import patch

import pytest

from skysweep.footage.transport.chunking import read_file
from skysweep.footage.video.decoder import LazyDecoder
from skysweep.pipeline.analysis.models import Models
from skysweep.pipeline.live import leases
from skysweep.search.store import keys
from skysweep.server.monitoring.status import read_status
from tests.pipeline.rig import drain, send
from tests.support import write_counter_video


class Death(BaseException):
    pass


def drain_through_deaths(store, models, is_poison, **options):
    """How many actors died. Each leaves its record behind, as a killed process does."""
    decode = LazyDecoder._decode

    def decode_or_die(decoder, packets):
        if any(packet and is_poison(packet) for packet in packets):
            raise Death
        return decode(decoder, packets)

    with patch.object(LazyDecoder, "_decode", decode_or_die), patch.object(leases.Leases, "leave"):
        for deaths in range(20):
            try:
                drain(store, models, **options)
                return deaths
            except Death:
                for name, record in store.redis.hgetall(keys.ACTORS).items():
                    store.redis.hset(keys.ACTORS, name, json.dumps(json.loads(record) | {"seen_at": -2e9}))
    raise AssertionError("the actor dies for ever")


@pytest.mark.parametrize("deferred", [False, True])
def test_the_chunk_is_skipped_as_a_gap_with_an_alarm(store, redis_settings, tmp_path, deferred):
    send(redis_settings, read_file(write_counter_video(tmp_path / "a.mp4", 12), "alpha", pytest.fail))
    deaths = drain_through_deaths(
        store, Models(redis_settings, 1), lambda packet: packet.video_time_s == 4, deferred=lambda _: deferred
    )
    drone, alarms = store.drone("alpha"), read_status(store, redis_settings).alarms
    assert (deaths, drone.deferred_s) == (3, 0)
    assert drone.video_time_s >= 11 and 0 < drone.gap_s < 3
    assert any("at 4.0 s crashes the decoder" in each.message for each in alarms)


def test_a_recording_that_kills_at_every_keyframe_is_given_up(store, redis_settings, tmp_path):
    send(redis_settings, read_file(write_counter_video(tmp_path / "a.mp4", 30), "alpha", pytest.fail))
    assert drain_through_deaths(store, Models(redis_settings, 1), lambda _: True) == 7
    assert store.drone("alpha").gap_s == pytest.approx(30, abs=1.5)
