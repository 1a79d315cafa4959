"""The spool, against a real Redis that is there or not."""

import threading
from contextlib import closing

import pytest
from pydantic import SecretStr

from skysweep.core.errors import ServiceError
from skysweep.core.process import claim_port
from skysweep.core.settings.sources import SourceSettings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.messages import PoseReport
from skysweep.geo.pose import Pose
from skysweep.sources.outbox import Outbox
from tests.sources.logs import Tap
from tests.support import wait_for

DRONE = "../a drone"


class Route:
    """Leads to the log, or to a port where nothing listens."""

    def __init__(self, settings):
        self.is_up, self._there = False, settings
        self._away = settings.model_copy(update={"redis_url": SecretStr(f"redis://127.0.0.1:{claim_port()}")})

    def __call__(self):
        return open_log(self._there if self.is_up else self._away).writer()


def fill(outbox, numbers, **options):
    for number in numbers:
        outbox.put(PoseReport(drone=DRONE, poses=[Pose(float(number))]), **options)


def arrived(settings):
    return [pose.time_s for pose in Tap(settings).poses(DRONE)]


def test_the_backlog_is_sent_in_order_even_by_the_next_process(settings):
    route = Route(settings)
    with closing(Outbox(settings, DRONE, route)) as outbox:
        fill(outbox, range(20))
        assert "Redis" in wait_for(lambda: outbox.problem)
    with closing(Outbox(settings, DRONE, route)) as outbox:
        fill(outbox, range(20, 40))
        route.is_up = True
        outbox.drain()
        assert (outbox.problem, outbox.backlog_bytes, outbox.dropped) == (None, 0, 0)
    assert arrived(settings) == list(range(40))
    assert {file.name for file in settings.data_dir.glob("spool/*/*")} <= {"format", "lock"}


def test_a_full_spool_drops_the_oldest_and_counts_it(settings):
    settings, route = settings.model_copy(update={"sources": SourceSettings(spool_mb=1)}), Route(settings)
    with closing(Outbox(settings, DRONE, route)) as outbox:
        fill(outbox, range(300))
        assert sum(file.stat().st_blocks * 512 for file in settings.data_dir.glob("spool/*/0*")) <= 2**20
        route.is_up = True
        outbox.drain()
    assert outbox.dropped == 44
    assert arrived(settings) == list(range(44, 300))


def test_a_file_waits_for_room_and_loses_nothing(settings):
    settings, route = settings.model_copy(update={"sources": SourceSettings(spool_mb=1)}), Route(settings)
    with closing(Outbox(settings, DRONE, route)) as outbox:
        sender = threading.Thread(target=fill, args=(outbox, range(300)), kwargs={"can_wait": True})
        sender.start()
        wait_for(lambda: outbox.backlog_bytes >= 2**19)
        route.is_up = True
        sender.join()
        outbox.drain()
    assert arrived(settings) == list(range(300))


def test_two_senders_of_one_drone_keep_apart_and_a_later_format_is_refused(settings):
    with closing(Outbox(settings, DRONE, Route(settings))), closing(Outbox(settings, DRONE, Route(settings))):
        markers = sorted(settings.data_dir.glob("spool/*/format"))
    assert len(markers) == 2
    markers[0].write_text("2\n")
    with pytest.raises(ServiceError, match="format version 2"):
        Outbox(settings, DRONE, Route(settings))
