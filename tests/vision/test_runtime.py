import subprocess
import sys

FIRST_CALLS_AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
from skysweep.vision.runtime import SHIPPED_MODELS, Network

networks = [Network(SHIPPED_MODELS / "predictor.onnx", 1) for _ in range(8)]
together, image = Barrier(len(networks)), np.zeros((1, 256, 256, 3), np.uint8)
sys.setswitchinterval(1e-6)

def call(network):
    together.wait()
    return network(image)

print(len(list(ThreadPoolExecutor(len(networks)).map(call, networks))))
"""


def test_threads_can_make_a_process_s_first_inferences_at_once():
    ran = subprocess.run([sys.executable, "-c", FIRST_CALLS_AT_ONCE], capture_output=True, timeout=120)
    assert ran.stdout == b"8\n"
