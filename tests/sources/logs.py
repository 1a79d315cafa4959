"""Runs sources against a bare Redis, and reads what reaches the packet log."""

import secrets
import socket
from collections import defaultdict
from contextlib import closing, contextmanager, suppress

from skysweep.core.errors import ServiceError
from skysweep.core.process import claim_port
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.log import PARTITIONS
from skysweep.footage.transport.messages import Chunk, PoseReport, decode
from skysweep.sources.supervisor import Supervisor
from tests.sources.aircraft import repeating
from tests.support import following


def free_ports():
    """Below those that the system hands out, which might take one while its server is stopped."""
    names, ports = ["srt_port", "rtmp_port", "mqtt_port", "pilot_port"], set()
    while len(ports) < len(names):
        with suppress(ServiceError):
            ports.add(claim_port(claim_port(20_000 + secrets.randbelow(10_000)), kind=socket.SOCK_DGRAM))
    return dict(zip(names, ports, strict=True))


@contextmanager
def supervised(settings):
    with closing(Supervisor(settings)) as supervisor, repeating(supervisor.step, 0.1):
        yield


class Tap:
    def __init__(self, settings):
        self._reader, self._messages = following(open_log(settings), range(PARTITIONS)), defaultdict(list)

    def messages(self, drone):
        while records := self._reader.read(0.001):
            for record in records:
                self._messages[record.drone].append(decode(record.message))
        return list(self._messages[drone])

    def chunks(self, drone):
        return [each for each in self.messages(drone) if isinstance(each, Chunk)]

    def poses(self, drone):
        return [pose for each in self.messages(drone) if isinstance(each, PoseReport) for pose in each.poses]
