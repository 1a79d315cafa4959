import subprocess
import sys

import numpy as np
import pytest

from skysweep.vision.runtime import Network, NormalisingNetwork
from skysweep.vision.weights import SHIPPED_MODELS

FIRST_CALLS_AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
from skysweep.vision.runtime import Network
from skysweep.vision.weights import SHIPPED_MODELS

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


@pytest.mark.parametrize(("precision", "tolerance"), [("full", 1e-3), ("auto", 0.05)])
def test_a_split_network_answers_as_the_whole_does_in_thick_fog_and_at_any_size(precision, tolerance):
    path, rng = SHIPPED_MODELS / "detector.onnx", np.random.default_rng(0)
    whole, split = Network(path, 1), NormalisingNetwork(path, 1, precision)
    for height in [64, 64, 96, 64, 64, 96]:  # A size that recurs is compiled for.
        image = rng.integers(215, 222, (1, height, 128, 3), np.uint8)
        assert np.abs(split(image)[0] - whole(image)[0]).mean() < tolerance
