"""A local Apache Kafka broker, in KRaft mode, from Apache's own jars."""

import os
import uuid
from base64 import urlsafe_b64encode
from functools import partial
from importlib.resources import files
from pathlib import Path

from pydantic import SecretStr

from skysweep.core.files import write_private
from skysweep.core.membership import Member
from skysweep.core.process import LOOPBACK, Server, claim_port, is_listening
from skysweep.core.programs import Download, Program, run_tool
from skysweep.core.settings.log import LogSettings

_VERSION = "4.1.2"
_USER = "skysweep"

JAVA = Program("Java", "java", "openjdk", "17.0.3", "26", "-version", 'version "')
MAVEN = Program("Maven", "mvn", "maven", "3.8.7", "4", "--version", "Maven ")


def _install(folder: Path) -> None:
    java, maven = JAVA.fetch(folder.parent), MAVEN.fetch(folder.parent)
    pom = str(files("skysweep.infra") / "pom.xml")
    options = [f"-Dkafka.version={_VERSION}", f"-DoutputDirectory={folder}", "-DincludeScope=runtime"]
    path = {"PATH": f"{java.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    command: list[str | Path] = [maven, "--batch-mode", "--quiet", "--file", pom]
    run_tool([*command, "dependency:copy-dependencies", *options], path)


KAFKA = Download("Apache Kafka", f"kafka-{_VERSION}", _install)


def local_kafka(
    data_dir: Path, cache_dir: Path, log: LogSettings, member: Member
) -> tuple[Server, LogSettings]:
    """The broker, not yet started, and the settings that reach it. It demands `member`'s password."""
    jars = KAFKA.fetch(cache_dir)
    java: list[str | Path] = [JAVA.fetch(cache_dir), "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{jars}/*"]
    java += ["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    host = member.host
    folder, port, controller_port = data_dir / "kafka", claim_port(host=host), claim_port()
    folder.mkdir(0o700, exist_ok=True)
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"SASL_SSL://{host}:{port},CONTROLLER://{LOOPBACK}:{controller_port}",
        "advertised.listeners": f"SASL_SSL://{host}:{port}",
        "inter.broker.listener.name": "SASL_SSL",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
        "log.dirs": "log",
        "log.roll.hours": 1,
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        # Offsets must outlast a pause in the search, or all retained video would be read again.
        "offsets.retention.minutes": 366 * 24 * 60,
        **_security_properties(member, folder),
    }
    config = folder / "server.properties"
    write_private(config, "".join(f"{name}={value}\n" for name, value in properties.items()))
    if not (folder / "log/meta.properties").exists():
        cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}"]
        run_tool([*java, *formatting, "-c", config], folder=folder)

    command, is_ready = [*java, "kafka.Kafka", config], partial(is_listening, host, port)
    reach = {
        "kafka_address": f"{host}:{port}",
        "kafka_user": _USER,
        "kafka_password": SecretStr(member.password("Kafka")),
        "kafka_mechanism": "PLAIN",
        "kafka_tls": None,
        "kafka_ca": member.authority.certificate_pem,
    }
    server = Server("Kafka", command, data_dir / "logs/kafka.log", is_ready, folder)
    return server, log.model_copy(update=reach)


def _security_properties(member: Member, folder: Path) -> dict[str, str]:
    """TLS and a password on both listeners, since the controller's can delete topics and change settings."""
    identity, password = member.identity(), member.password("Kafka")
    write_private(folder / "identity.pem", identity.key_pem + identity.certificate_pem)
    write_private(folder / "authority.pem", member.authority.certificate_pem)
    login = (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'username="{_USER}" password="{password}" user_{_USER}="{password}";'
    )
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "identity.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "authority.pem",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "listener.name.controller.plain.sasl.jaas.config": login,
    }
