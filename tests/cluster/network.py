"""Machines in namespaces, on a bridge with no route out. Needs root.

Each has its own name, network, processes, /tmp and home. The bridge is in a namespace too, so nothing is left
on the real machine, and all of it ends with the process that made it.
"""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import platformdirs
import psutil

from tests.support import wait_for

HOME = "/mnt/home"
"""As each machine sees its own."""

_SET_UP = """
mount --bind "$0" /mnt && mount --bind /mnt/tmp /tmp && mount --bind /mnt/passwd /etc/passwd &&
mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && mkdir /run/sshd && ip link set lo up &&
hostname "${0##*/}" && touch /mnt/booted || exit
exec 3<&0; cat <&3 & wait $!
"""  # The shell stays as process 1, to collect orphans, until our pipe closes.


def can_make_namespaces():
    tools = all(map(shutil.which, ["unshare", "nsenter", "ip", "sshd", "rsync"]))
    return tools and subprocess.run(["unshare", "-npfm", "true"], capture_output=True).returncode == 0


class Machine:
    def __init__(self, folder, address=None):
        self.folder, self.home, self.address = folder, folder / "home", address
        for each in self.home, folder / "tmp":
            each.mkdir(parents=True)
        (folder / "passwd").write_text(
            f"root:x:0:0::{HOME}:/bin/bash\nsshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n"
        )
        self.environment = {
            "HOME": HOME,
            "PATH": f"{HOME}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "SKYSWEEP_CACHE_DIR": str(platformdirs.user_cache_path("skysweep")),
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        (self.home / ".bashrc").write_text("".join(f"export {k}={v}\n" for k, v in self.environment.items()))
        apart = ["unshare", "--net", "--pid", "--uts", "--mount", "--mount-proc", "--fork", "--kill-child"]
        self._holder = psutil.Popen([*apart, "bash", "-c", _SET_UP, folder], stdin=subprocess.PIPE)
        wait_for((folder / "booted").exists, 30)
        self.init = self._holder.children()[0]

    def command(self, *words):
        """What runs `words` on this machine, in its home."""
        enter = ["nsenter", "--target", self.init.pid, "--net", "--pid", "--uts", "--mount", f"--wdns={HOME}"]
        environment = [f"{name}={value}" for name, value in self.environment.items()]
        return list(map(str, [*enter, "env", "-i", *environment, *words]))

    def run(self, *words, check=True, timeout_s=600):
        reply = subprocess.run(
            self.command(*words), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout_s
        )
        assert not (check and reply.returncode), reply.stdout + reply.stderr
        return reply

    def start(self, *words, log):
        """In the background, until the machine ends."""
        with log.open("w") as output:
            return subprocess.Popen(
                self.command(*words), stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def processes(self):
        """All that run on it."""
        ours = Path(f"/proc/{self.init.pid}/ns/pid").readlink()
        return [each for each in psutil.Process().children(recursive=True) if _namespace(each) == ours]

    def plug(self, connected):
        """Pull its cable, or put it back. Packets are lost in silence, as in a real partition."""
        self.switch.run("ip", "link", "set", self.socket, "up" if connected else "down")

    def serve_ssh(self, public_key):
        self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/mnt/host_key")
        (self.folder / "authorized_keys").write_text(public_key)
        options = ["HostKey /mnt/host_key", "AuthorizedKeysFile /mnt/authorized_keys", "StrictModes no"]
        options += ["AuthenticationMethods publickey", "UsePAM no", "PrintMotd no"]
        (self.folder / "sshd_config").write_text("\n".join(options) + "\n")
        self.run(shutil.which("sshd"), "-f", "/mnt/sshd_config", "-E", "/mnt/sshd.log")

    def close(self):
        self._holder.stdin.close()
        self._holder.wait(60)


def _namespace(process):
    try:
        return Path(f"/proc/{process.pid}/ns/pid").readlink()
    except OSError:
        return None


@contextmanager
def network(folder, **addresses):
    """A machine for each name, at its address in one /24."""
    with ExitStack() as exits:
        switch = Machine(folder / "switch")
        exits.callback(switch.close)
        switch.run("ip", "link", "add", "name", "bridge0", "up", "type", "bridge")
        machines = []
        for index, (name, address) in enumerate(addresses.items()):
            machines.append(machine := Machine(folder / name, address))
            exits.callback(machine.close)
            machine.switch, machine.socket = switch, f"socket{index}"
            ends = [machine.socket, "netns", switch.init.pid, "type", "veth"]
            ends += ["peer", "name", "eth0", "netns", machine.init.pid]
            subprocess.run(["ip", "link", "add", "name", *map(str, ends)], check=True)
            switch.run("ip", "link", "set", machine.socket, "master", "bridge0", "up")
            machine.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
            machine.run("ip", "link", "set", "eth0", "up")
        yield machines
