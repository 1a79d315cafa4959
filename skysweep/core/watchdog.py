"""Runs a command until it ends or standard input closes, as it does even when our parent is killed.

A script, started as the leader of a new process group.
"""

import os
import signal
import subprocess
import sys
import threading

_GRACE_S = 15


def _end_group() -> None:
    os.killpg(0, signal.SIGKILL)


def _stop_when_input_closes(server: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    server.terminate()
    threading.Timer(_GRACE_S, _end_group).start()


if __name__ == "__main__":
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_stop_when_input_closes, args=[child], daemon=True).start()
    child.wait()
    _end_group()  # Triton's Python processes would otherwise outlive a crash of the server.
