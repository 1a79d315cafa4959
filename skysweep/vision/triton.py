"""The ensemble on a Triton server."""

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferInput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from skysweep.errors import InputError, ServiceError
from skysweep.vision.triton_stages import STAGE_FAULT
from skysweep.vision.types import Analysis, Detections, Image, Weather

_MODEL = "skysweep"
_TIMEOUT_S = 60


class TritonEnsemble:
    """A client of the `skysweep` model in `triton_models/`."""

    def __init__(self, address: str) -> None:
        self._address = address
        options = {
            "grpc.max_send_message_length": -1,
            "grpc.max_reconnect_backoff_ms": 1000,
            # Pictures of a search go to the server named, never through a web proxy set for other work.
            "grpc.enable_http_proxy": 0,
            "grpc.use_local_subchannel_pool": 1,
        }
        self._client = InferenceServerClient(address, channel_args=list(options.items()))

    def is_ready(self) -> bool:
        try:
            return bool(self._client.is_model_ready(_MODEL, client_timeout=5))
        except InferenceServerException:
            return False

    def analyse(self, image: Image, previous: Weather | None = None) -> Analysis:
        before = np.array(previous or [np.nan] * len(Weather._fields), np.float32)
        inputs = [
            InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
            for name, array in (("IMAGE", image), ("PREVIOUS_WEATHER", before))
        ]
        try:
            reply = self._client.infer(_MODEL, inputs, client_timeout=_TIMEOUT_S)
        except InferenceServerException as error:
            kind = InputError if STAGE_FAULT in error.message() else ServiceError
            raise kind(f"Triton at {self._address}: {error.message().splitlines()[0]:.200}") from error
        found = Detections(*(reply.as_numpy(name).copy() for name in ("BOXES", "SCORES", "CLASSES")))
        return Analysis(Weather(*reply.as_numpy("WEATHER").tolist()), found)
