"""`ray up cluster/ssh.yaml` on a head and two workers in namespaces, and a replay across them, in order."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

from skysweep.core.membership import Member
from skysweep.lab.loadtest.scoring import score
from tests.cluster.network import HOME, can_make_namespaces, network
from tests.support import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(1200)]

ROOT = Path(__file__).parents[2]
ADDRESSES = {"head": "10.77.0.10", "first": "10.77.0.11", "second": "10.77.0.12", "laptop": "10.77.0.2"}
CLIENTS = {"redis-server": "redis", "java": "kafka"}


def cluster_file():
    """The shipped one, for these machines. They have no internet, so Skysweep is installed already."""
    config = yaml.safe_load((ROOT / "cluster/ssh.yaml").read_text())
    config["provider"] |= {
        "head_ip": ADDRESSES["head"],
        "worker_ips": [ADDRESSES["first"], ADDRESSES["second"]],
    }
    config["auth"] = {"ssh_user": "root", "ssh_private_key": f"{HOME}/key"}
    # One core each, so that it takes a waiting actor to make the autoscaler start the second worker.
    config |= {
        "min_workers": 1,
        "worker_start_ray_commands": [config["worker_start_ray_commands"][0] + " --cpus 1"],
    }
    return config | {"setup_commands": [], "head_setup_commands": [], "worker_setup_commands": []}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, search):
    assert can_make_namespaces(), "needs root, openssh-server, rsync and iproute2"
    with network(tmp_path_factory.mktemp("machines"), **ADDRESSES) as (head, *workers, laptop):
        assert all("default" not in each.run("ip", "route").stdout for each in [head, *workers, laptop])
        laptop.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        for machine in head, *workers:
            machine.serve_ssh((laptop.home / "key.pub").read_text())
        (workers[1].home / "bin").mkdir()
        (workers[1].home / "bin/nvidia-smi").symlink_to(shutil.which("true"))  # So that it runs a Triton.
        shutil.copytree(ROOT / "cluster", laptop.home / "cluster")
        shutil.copy(ROOT / "constraints.txt", laptop.home)
        shutil.copytree(search.videos[0].parent, head.home / "videos")
        (laptop.home / "dist").mkdir()
        (laptop.home / "cluster/ssh.yaml").write_text(yaml.safe_dump(cluster_file()))

        laptop.run("ray", "up", "--yes", "cluster/ssh.yaml")
        up, output = "skysweep up --config ~/skysweep/settings.yaml", laptop.folder / "up.txt"
        process = laptop.start("ray", "exec", "cluster/ssh.yaml", "-p", 8080, up, log=output)

        def link():
            assert process.poll() is None, output.read_text()
            return re.search(r"signin\?token=(\S+)\s", output.read_text())

        (laptop.home / "header").write_text(f"Authorization: Bearer {wait_for(link, 600)[1]}")

        def get(name):
            """From the laptop, through the port that `ray exec` forwards."""
            reply = laptop.run(
                "curl", "-sf", "-H", "@header", f"http://127.0.0.1:8080/api/v1/{name}", check=False
            )
            return json.loads(reply.stdout or "null")

        yield SimpleNamespace(head=head, workers=workers, laptop=laptop, get=get)


def named(machine, name):
    found = []
    for process in machine.processes():
        with suppress(psutil.NoSuchProcess):
            if process.name().startswith(name) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def shares(cluster):
    """Each working actor's partitions, by its machine."""
    reply = cluster.head.run("python", "-c", _OWNERS).stdout
    return json.loads(reply)


_OWNERS = """
import json
from skysweep.search.store.store import Store
from skysweep.core.redis_client import connect
from skysweep.core.running import find_operation
from skysweep.core.settings import load_settings
store = Store(connect(find_operation(load_settings())))
owners = {f"drone-{n}": store.leases.owner_of(f"drone-{n}") for n in range(16)}
print(json.dumps({drone: owner and owner.host for drone, owner in owners.items()}))
"""


def replay(cluster, video, drone):
    cluster.head.run("skysweep", "stream", f"videos/{video.name}", "--drone", drone, "--speed", 0)

    def done():
        drones = {each["id"]: each for each in (cluster.get("status") or {"drones": []})["drones"]}
        return drone in drones and drones[drone]["state"] == "ended" and not drones[drone]["deferred_s"]

    wait_for(done, 400)


def test_drones_are_analysed_on_both_workers(cluster, search):
    def one_drone_for_each():
        owners = {host: drone for drone, host in shares(cluster).items()}
        return len(owners) == 2 and None not in owners and owners

    owners = wait_for(one_drone_for_each, 400)
    assert owners.keys() == {"first", "second"}
    assert not named(cluster.head, "ray::IngestActo")
    for video, drone in zip(search.videos, owners.values(), strict=True):
        replay(cluster, video, drone)
    assert one_drone_for_each() == owners
    incidents = cluster.get("incidents")
    assert score(incidents, search.people)[:2] == (5, 0)
    alerts = [each["properties"] for each in incidents["features"] if each["properties"]["alert"]]
    assert all(set(each["drones"]) == set(owners.values()) for each in alerts)
    for each in alerts:
        picture = f"http://127.0.0.1:8080{each['picture']}"
        cluster.laptop.run("curl", "-sf", "-H", "@header", picture, "-o", "picture.jpg")
        assert (cluster.laptop.home / "picture.jpg").read_bytes().startswith(b"\xff\xd8")


def test_the_node_with_a_gpu_takes_over_inference(cluster, search):
    wait_for(lambda: "10.77.0.12:" in cluster.head.run("python", "-c", _TRITONS).stdout, 400)
    before = inferences(cluster)
    replay(cluster, search.videos[0], "relief")
    after = inferences(cluster)
    assert after["node"] > before["node"]
    assert after["head"] == before["head"]


_TRITONS = """
from skysweep.core.redis_client import connect
from skysweep.core.running import find_operation
from skysweep.search.store.store import Store
from skysweep.core.settings import load_settings
print(Store(connect(find_operation(load_settings()))).tritons.announced())
"""


def inferences(cluster):
    """Bytes that each Triton has been sent, in whole megabytes: a frame is several, a probe nothing."""
    counts = {}
    for name, machine in {"head": cluster.head, "node": cluster.workers[1]}.items():
        (port,) = [port for owner, _, port in listeners(machine) if owner == "tritonserver"]
        sockets = machine.run("ss", "-Htin", f"sport = :{port}").stdout
        counts[name] = sum(map(int, re.findall(r"bytes_received:(\d+)", sockets))) // 2**20
    return counts


def listeners(machine):
    """The name of each process that listens, with its host and port."""
    lines = machine.run("ss", "-Hltunp").stdout.splitlines()
    return {(re.search(r'\(\("(.+?)"', line)[1], *line.split()[4].rsplit(":", 1)) for line in lines}


def test_no_port_serves_a_machine_without_credentials(cluster):
    token = (cluster.laptop.home / ".ray/auth_token").read_text().strip()
    visits, owners = [], set()
    for machine in cluster.head, *cluster.workers:
        for owner, host, port in listeners(machine):
            if owner != "sshd" and "127.0.0.1" not in host:
                owners.add(owner)
                for kind in [CLIENTS[owner]] if owner in CLIENTS else ["rpc", "web"]:
                    visits += [kind, f"{machine.address}:{port}"]
    assert {"redis-server", "java", "tritonserver", "gcs_server", "raylet", "ray::IngestActo"} <= owners
    authority = f"CLUSTER_AUTHORITY={Member('10.77.0.2', token).authority.certificate_pem}"
    reply = cluster.laptop.run(authority, "python", ROOT / "tests/cluster/visitor.py", *visits)
    assert json.loads(reply.stdout) == []
    print(len(set(visits[1::2])), "ports of", sorted(owners))


def test_secrets_are_in_no_log_and_on_no_command_line(cluster):
    token = (cluster.laptop.home / ".ray/auth_token").read_text().strip()
    data = cluster.head.home / ".local/share/skysweep"
    redis_password = re.search(r"requirepass (\S+)", (data / "redis/redis.conf").read_text())[1]
    secrets = [token, redis_password, Member("10.77.0.2", token).password("Kafka"), "PRIVATE KEY"]
    texts = []
    for machine in cluster.head, *cluster.workers:
        logs = [each for each in machine.folder.rglob("*") if each.suffix in (".log", ".out", ".err", ".txt")]
        texts += [log.read_text(errors="replace") for log in logs if log.is_file()]
        for process in machine.processes():
            with suppress(psutil.NoSuchProcess):
                texts.append(" ".join(process.cmdline()))
    assert len(texts) > 50
    assert not [secret for secret in secrets if any(secret in text for text in texts)]


def test_a_worker_that_is_cut_off_is_relieved_and_comes_back(cluster, search):
    lost = cluster.workers[1]
    drone = next(drone for drone, host in shares(cluster).items() if host == "second")
    assert drone not in [each["id"] for each in cluster.get("drones")]
    lost.plug(False)
    replay(cluster, search.videos[1], drone)
    wait_for(lambda: set(shares(cluster).values()) == {"first"}, 120)
    assert score(cluster.get("incidents"), search.people)[:2] == (5, 0)
    lost.plug(True)
    wait_for(lambda: set(shares(cluster).values()) == {"first", "second"}, 400)


def test_ray_down_ends_the_head(cluster):
    cluster.laptop.run("ray", "down", "--yes", "cluster/ssh.yaml")  # Its `ray stop` sees only the head.
    lock = cluster.head.home / ".local/state/skysweep/node/ready"
    wait_for(lambda: not lock.exists())
    machines = [cluster.head, *cluster.workers]
    wait_for(lambda: not any(named(each, name) for each in machines for name in ("raylet", "ray::", "gcs")))
