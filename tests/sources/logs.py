"""Runs sources against a bare Redis, and reads what reaches the packet log."""

from collections import defaultdict
from contextlib import closing, contextmanager

from skysweep.pipeline.backends import open_log
from skysweep.services.process import claim_port
from skysweep.sources.supervisor import Supervisor
from skysweep.transport.log import PARTITIONS
from skysweep.transport.messages import Chunk, PoseReport, decode
from tests.sources.aircraft import repeating, udp_port


def free_ports():
    return {"srt_port": udp_port(), **{f"{name}_port": claim_port() for name in ("rtmp", "mqtt", "pilot")}}


@contextmanager
def supervised(settings):
    with closing(Supervisor(settings)) as supervisor, repeating(supervisor.step, 0.1):
        yield


class Tap:
    def __init__(self, settings):
        self._reader, self._messages = open_log(settings).reader(range(PARTITIONS)), defaultdict(list)

    def messages(self, drone):
        while records := self._reader.read(0.001):
            for record in records:
                self._messages[record.drone].append(decode(record.message))
        return list(self._messages[drone])

    def chunks(self, drone):
        return [each for each in self.messages(drone) if isinstance(each, Chunk)]

    def poses(self, drone):
        return [pose for each in self.messages(drone) if isinstance(each, PoseReport) for pose in each.poses]
