"""How soon `up` is ready, and what it costs idle: `python -m benchmarks.startup [OPTION OF UP...]`."""

import subprocess
import sys
import tempfile
import time

import psutil

from skysweep.core.process import claim_port

_RUNS = 3
_IDLE_S = 10


def _cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure(options: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "skysweep", "up", "--data-dir", folder, "--port", str(claim_port())]
        start = time.monotonic()
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as up:
            try:
                if not any("is ready" in line for line in up.stdout or ()):
                    sys.exit("`up` did not start")
                ready_s = time.monotonic() - start
                family = [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]
                start_cpu_s = _cpu_s(family)
                time.sleep(_IDLE_S)
                idle = (_cpu_s(family) - start_cpu_s) / _IDLE_S
                memory_mb = sum(process.memory_full_info().pss for process in family) / 1e6
            finally:
                up.terminate()
    started = f"ready in {ready_s:.1f} s ({start_cpu_s:.1f} core-seconds)"
    return f"{started}; idle {idle:.0%} of a core, {memory_mb:.0f} MB"


if __name__ == "__main__":
    for _ in range(_RUNS):
        print(measure(sys.argv[1:]), flush=True)
