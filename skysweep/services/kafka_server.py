"""A local Apache Kafka broker, in KRaft mode, from Apache's own jars."""

import os
import socket
import uuid
from base64 import urlsafe_b64encode
from importlib.resources import files
from pathlib import Path

from skysweep.services.process import LOOPBACK, Server, claim_port
from skysweep.services.programs import Download, Program, run_tool

_VERSION = "4.1.2"

JAVA = Program("Java", "java", "openjdk 21.*", "-version", r'version "(\d+)', oldest_major=17)
_MAVEN = Program("Maven", "mvn", "maven 3.*", "--version", r"Maven (\d+)", oldest_major=3)


def _install(folder: Path) -> None:
    java, maven = JAVA.fetch(folder.parent), _MAVEN.fetch(folder.parent)
    pom = str(files("skysweep.infra") / "pom.xml")
    options = [f"-Dkafka.version={_VERSION}", f"-DoutputDirectory={folder}", "-DincludeScope=runtime"]
    path = {"PATH": f"{java.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    run_tool(
        [maven, "--batch-mode", "--quiet", "--file", pom, "dependency:copy-dependencies", *options], path
    )


KAFKA = Download("Apache Kafka", f"kafka-{_VERSION}", _install)


def local_kafka(data_dir: Path, cache_dir: Path) -> tuple[Server, str]:
    """The broker, not yet started, and its address."""
    jars = KAFKA.fetch(cache_dir)
    java: list[str | Path] = [JAVA.fetch(cache_dir), "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{jars}/*"]
    java += ["-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]
    folder, port, controller_port = data_dir / "kafka", claim_port(), claim_port()
    folder.mkdir(0o700, exist_ok=True)
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
        "log.dirs": "log",
        "log.roll.hours": 1,
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        # Offsets must outlast a pause in the search, or all retained video would be read again.
        "offsets.retention.minutes": 366 * 24 * 60,
    }
    config = folder / "server.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    if not (folder / "log/meta.properties").exists():
        cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        run_tool(
            [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", config],
            folder=folder,
        )

    def is_ready() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    server = Server("Kafka", [*java, "kafka.Kafka", config], data_dir / "logs/kafka.log", is_ready, folder)
    return server, f"{LOOPBACK}:{port}"
