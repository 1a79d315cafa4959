"""Real Redis, Kafka and Triton as a cluster's head starts them, and clients set up as a user would."""

import signal
from contextlib import ExitStack

import numpy as np
import pytest
import yaml
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.membership import Member
from skysweep.core.process import LOOPBACK
from skysweep.core.redis_client import connect, redis_errors
from skysweep.core.redis_server import local_redis
from skysweep.core.settings import load_settings
from skysweep.footage.transport.backends import open_log
from skysweep.pipeline.analysis.models import open_ensemble
from skysweep.server.startup.kafka_server import local_kafka
from skysweep.server.startup.triton_server import local_triton
from skysweep.vision.triton import TritonEnsemble
from tests.cluster import visitor

MEMBER, STRANGER = Member(LOOPBACK, "a" * 32), Member(LOOPBACK, "b" * 32)
PICTURE = np.zeros((64, 64, 3), np.uint8)


class Head:
    def __init__(self, folder, exits):
        base = load_settings()
        self.folder, self.tls = folder, MEMBER.write_tls(folder / "ours")
        self.foreign = STRANGER.write_tls(folder / "theirs")
        redis, self.redis_url = local_redis(folder, base.cache_dir, False, MEMBER)
        kafka, self.log = local_kafka(folder, base.cache_dir, base.log, MEMBER)
        self.tritons = {}
        for name in "one", "two":
            (folder / name).mkdir()
            server, self.models = local_triton(folder / name, base.cache_dir, base.models, MEMBER)
            self.tritons[self.models.triton_address] = server
        self.servers = [redis, kafka, *self.tritons.values()]
        for server in self.servers:
            exits.callback(server.send_signal, signal.SIGKILL)
            server.start()
        for server in self.servers:
            server.wait_until_ready()

    def settings(self, redis_ca=None, redis_password=None, log=None, models=None):
        """From a file like the one in docs/reference/deploying.md."""
        password, place = self.redis_url.removeprefix("rediss://:").partition("?")[0].split("@")
        content = {
            "profile": "fleet",
            "redis_url": f"rediss://:{redis_password or password}@{place}"
            f"?ssl_ca_certs={redis_ca or self.tls.authority}",
            "log": {
                "kafka_address": self.log.kafka_address,
                "kafka_user": "skysweep",
                "kafka_password": MEMBER.password("Kafka"),
                "kafka_ca": str(self.tls.authority),
                **(log or {}),
            },
            "models": {
                "triton_address": ",".join(self.tritons),
                "triton_ca": str(self.tls.authority),
                "triton_certificate": str(self.tls.certificate),
                "triton_key": str(self.tls.key),
                **(models or {}),
            },
        }
        (self.folder / "settings.yaml").write_text(yaml.safe_dump(content))
        return load_settings(self.folder / "settings.yaml")


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with ExitStack() as exits:
        yield Head(tmp_path_factory.mktemp("head"), exits)


def ping(settings):
    with connect(settings) as redis, redis_errors(redis):
        return redis.ping()


def test_redis_needs_its_password_and_its_authority(head):
    assert ping(head.settings())
    for wrong in {"redis_password": "not-the-password"}, {"redis_ca": head.foreign.authority}:
        with pytest.raises(ServiceError, match="Redis at 127") as caught:
            ping(head.settings(**wrong))
        assert "not-the-password" not in str(caught.value)


def test_kafka_needs_its_password_and_its_authority(head):
    writer = open_log(head.settings()).writer()
    writer.append("alpha", bytes(3_000_000))
    writer.close()
    for wrong, cause in (
        ({"kafka_password": "not-the-password"}, "Invalid username or password"),
        ({"kafka_ca": str(head.foreign.authority)}, "certificate verify failed"),
    ):
        with pytest.raises(ServiceError, match=f"Kafka at 127.*{cause}") as caught:
            open_log(head.settings(log=wrong)).writer()
        assert "not-the-password" not in str(caught.value)


def test_triton_serves_only_the_clusters_certificates(head):
    assert len(open_ensemble(head.settings(), 1).analyse(PICTURE).detections.scores) == 0
    for wrong in (
        {"triton_certificate": None, "triton_key": None},
        {"triton_certificate": str(head.foreign.certificate), "triton_key": str(head.foreign.key)},
        {"triton_ca": str(head.foreign.authority)},
        {"triton_tls": False},
    ):
        with pytest.raises(ServiceError, match="Triton at 127"):
            open_ensemble(head.settings(models=wrong), 1)


def test_not_even_a_member_can_unload_a_model(head):
    files = map(str, (head.tls.authority, head.tls.key, head.tls.certificate))
    client = InferenceServerClient(head.models.triton_address, False, True, *files)
    with pytest.raises(InferenceServerException, match="restricted"):
        client.unload_model("skysweep")


def test_clients_without_credentials_are_not_served(head):
    authority = MEMBER.authority.certificate_pem
    assert visitor.rpc(head.models.triton_address, authority, MEMBER.identity())
    assert not visitor.served("rpc", head.models.triton_address, authority)
    assert not visitor.served("kafka", head.log.kafka_address, authority)
    assert not visitor.served("redis", head.redis_url.split("@")[1].split("/")[0], authority)


def test_no_secret_is_logged_or_on_a_command_line(head):
    secrets = [MEMBER.password("Kafka"), head.redis_url.split("@")[0].split(":")[-1]]
    texts = [each.log.read_text() + str(each.command) for each in head.servers] + [repr(head.settings())]
    assert not [secret for secret in [*secrets, "PRIVATE KEY"] if secret in "".join(texts)]


def test_frames_go_on_to_another_triton_when_one_hangs_or_dies(head, caplog):
    (first, hung), (second, other) = head.tritons.items()
    models = head.settings(models={"triton_address": second, "triton_timeout_s": 3}).models
    ensemble = TritonEnsemble(models, preferred=lambda: [first])
    expected = ensemble.analyse(PICTURE).weather
    hung.send_signal(signal.SIGSTOP)
    assert [ensemble.analyse(PICTURE).weather for _ in range(3)] == [expected] * 3
    assert [first in each.getMessage() for each in caplog.records] == [True]

    hung.send_signal(signal.SIGCONT)
    other.send_signal(signal.SIGKILL)
    assert ensemble.analyse(PICTURE).weather == expected
    hung.send_signal(signal.SIGKILL)
    with pytest.raises(ServiceError) as caught:
        ensemble.analyse(PICTURE)
    assert first in str(caught.value)
    assert second in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_certificate_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = MEMBER.authority.certificate_pem
    (tmp_path / "ca.pem").write_text(f"Bag attributes: é\n{text}", encoding, newline="\r\n")
    assert load_settings(log={"kafka_ca": str(tmp_path / "ca.pem")}).log.kafka_ca == text


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"log": {"kafka_ca": "missing.pem"}}, "log.kafka_ca.*cannot be read"),
        ({"log": {"kafka_ca": __file__}}, "expected a certificate in PEM form"),
        ({"log": {"kafka_user": "skysweep"}}, "go together"),
        ({"models": {"triton_key": MEMBER.identity().key_pem}}, "go together"),
        ({"ray": {"address": "ray://head:10001"}}, "ray.address"),
    ],
)
def test_half_a_set_up_is_refused(section, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(**section)
