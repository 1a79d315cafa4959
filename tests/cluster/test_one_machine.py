"""The real Kafka and Triton of the fleet profile on one machine, as its other users find them."""

import asyncio
import json
import re
import signal
import ssl
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError
from aiokafka.protocol.admin import DescribeConfigsRequest

from skysweep.core.errors import ServiceError
from skysweep.core.running import advertise, find_operation
from skysweep.core.settings import load_settings
from skysweep.footage.transport.backends import open_log
from skysweep.footage.transport.kafka_options import client_options
from skysweep.footage.transport.log import partition_of
from skysweep.footage.transport.messages import PoseReport, encode
from skysweep.geo.pose import Pose
from skysweep.pipeline.analysis.models import open_ensemble
from skysweep.server.startup.stack import local_servers
from skysweep.sources.streaming import open_outbox
from tests.cluster import visitor
from tests.support import wait_for

PICTURE = np.zeros((720, 1280, 3), np.uint8)
BROKER = 4  # A kind of resource, in Kafka's protocol.


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with local_servers(load_settings(data_dir=tmp_path_factory.mktemp("alone"), profile="fleet")) as stack:
        stack.wait_until_ready()
        with advertise(stack.settings):
            yield stack


def tells_its_settings(port, **options):
    """A controller holds no topics to list, but answers this."""

    async def ask():
        with closing(await create_conn("127.0.0.1", port, request_timeout_ms=5000, **options)) as link:
            reply = await link.send(DescribeConfigsRequest([(BROKER, "1", ["node.id"])]))
            return reply.resources[0][0] == 0

    with suppress(KafkaError, OSError):
        return asyncio.run(ask())
    return False


def test_kafka_serves_the_folders_owner_and_nobody_else(stack):
    log = stack.settings.log
    assert not visitor.served("kafka", log.kafka_address, log.kafka_ca)
    with closing(
        open_log(find_operation(load_settings(data_dir=stack.settings.data_dir))).writer()
    ) as writer:
        writer.append("alpha", b"video")
    (record,) = open_log(stack.settings).records(partition_of("alpha"), 0)
    assert record.message == b"video"


def test_kafkas_controller_needs_the_password_too(stack):
    properties = (stack.settings.data_dir / "kafka/server.properties").read_text()
    port = int(re.search(r"CONTROLLER://127.0.0.1:(\d+)", properties)[1])
    assert not tells_its_settings(port)
    context = ssl.create_default_context(cadata=stack.settings.log.kafka_ca)
    assert not tells_its_settings(port, security_protocol="SSL", ssl_context=context)
    options = client_options(stack.settings.log)
    del options["bootstrap_servers"]
    assert not tells_its_settings(port, **options | {"sasl_plain_password": "not-the-password"})
    assert tells_its_settings(port, **options)


def test_triton_needs_a_certificate(stack):
    models = stack.settings.models
    assert not visitor.served("rpc", models.triton_address, models.triton_ca)
    with pytest.raises(ServiceError, match="Triton at 127"):
        open_ensemble(load_settings(models={"backend": "triton", "triton_address": models.triton_address}), 1)
    assert len(open_ensemble(stack.settings, 1).analyse(PICTURE).detections.scores) == 0


def test_frames_in_tritons_shared_memory_are_private_even_after_it_is_revived(stack):
    (triton,) = [each for each in stack.servers if each.name == "Triton"]

    def modes():
        open_ensemble(stack.settings, 1).analyse(PICTURE)
        (server,) = [
            each
            for each in psutil.Process().children(recursive=True)
            if each.name() == "tritonserver" and Path(each.cwd()) == triton.folder
        ]
        regions = [Path(each.path) for each in server.memory_maps() if each.path.startswith("/dev/shm/")]
        return {each.stat().st_mode & 0o777 for each in regions}

    assert modes() == {0o600}
    triton.send_signal(signal.SIGTERM)
    wait_for(lambda: not triton.running)
    stack.revive()
    triton.wait_until_ready()
    assert modes() == {0o600}


def test_secrets_are_only_in_private_files(stack):
    secrets = [stack.settings.log.kafka_password.get_secret_value(), "BEGIN PRIVATE KEY"]
    files = [each for each in stack.settings.data_dir.rglob("*") if each.is_file() and not each.is_symlink()]
    holders = {
        each.name: each.stat().st_mode & 0o777
        for each in files
        if each.stat().st_size < 2**20 and any(secret.encode() in each.read_bytes() for secret in secrets)
    }
    assert holders == dict.fromkeys(["server.properties", "identity.pem", "key.pem", "running.json"], 0o600)
    given = json.dumps([(each.command, each.environment) for each in stack.servers], default=str)
    assert not [secret for secret in secrets if secret in given]


def test_a_spool_finds_the_new_password_after_a_restart(tmp_path):
    settings = load_settings(data_dir=tmp_path, log={"backend": "kafka"})
    first, second = (PoseReport(drone="bravo", poses=[Pose(time)]) for time in (1000, 1001))

    @contextmanager
    def up():
        with local_servers(settings) as stack:
            stack.wait_until_ready()
            with advertise(stack.settings):
                yield stack.settings

    with open_outbox(settings, "bravo", wait=True) as outbox:
        with up() as before:
            outbox.put(first)
            wait_for(lambda: not outbox.backlog_bytes)
        outbox.put(second)
        with up() as after:
            wait_for(lambda: not outbox.backlog_bytes)
            kept = [each.message for each in open_log(after).records(partition_of("bravo"), 0)]
    assert kept == [encode(first), encode(second)]
    assert before.log.kafka_password != after.log.kafka_password
