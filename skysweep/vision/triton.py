"""The ensemble on one or more Triton servers."""

import logging
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import grpc
import numpy as np
from numpy.typing import NDArray
from tritonclient.grpc import InferenceServerClient, InferInput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.types import Image
from skysweep.vision.triton_stages import STAGE_FAULT
from skysweep.vision.types import Analysis, Detections, Weather

if TYPE_CHECKING:
    from skysweep.core.settings.models import ModelSettings

_MODEL, _OPINION = "skysweep", "second_opinion"
_PROBE_TIMEOUT_S = 5
_BACKOFF_S = 5.0
"""How long a server that failed is left alone, at the least."""
_REFRESH_S = 2.0
_CHANNEL = {
    "grpc.max_send_message_length": -1,
    "grpc.max_reconnect_backoff_ms": 1000,
    # Pictures of a search go to the server named, never through a web proxy set for other work.
    "grpc.enable_http_proxy": 0,
    "grpc.use_local_subchannel_pool": 1,
    # Triton refuses frequent pings, but these also end a connection whose data goes unacknowledged.
    "grpc.keepalive_time_ms": 600_000,
    "grpc.keepalive_timeout_ms": 5000,
}

logger = logging.getLogger(__name__)


@dataclass
class _Server:
    address: str
    client: Any
    retry_at: float = 0.0
    """When to try it again after a failure, or 0 if its last request succeeded."""

    def problem(self, model: str = _MODEL) -> str | None:
        try:
            ready = self.client.is_model_ready(model, client_timeout=_PROBE_TIMEOUT_S)
        except InferenceServerException as error:
            return _first_line(error)
        return None if ready else f"it has no model `{model}`"


class TritonEnsemble:
    """A client of the `skysweep` model in `triton_models/`, for one thread.

    Frames are shared among the servers that `preferred` names, or failing those, the servers of the
    settings. A request holds all of its state, so any server can take over from any other.
    """

    def __init__(self, models: "ModelSettings", preferred: Callable[[], Sequence[str]] = tuple) -> None:
        self._models, self._find_preferred = models, preferred
        self._named = [address.strip() for address in (models.triton_address or "").split(",")]
        self._preferred: Sequence[str] = ()
        self._refresh_at = 0.0
        self._servers: dict[str, _Server] = {}

    def check(self) -> None:
        """Raise `ServiceError` unless some server is ready."""
        problems = []
        for server in self._by_priority():
            if (problem := server.problem()) is None:
                return
            problems.append(f"Triton at {server.address}: {problem}")
        raise ServiceError("; ".join(problems))

    def analyse(self, image: Image, previous: Weather | None = None) -> Analysis:
        before = np.array(previous or [np.nan] * len(Weather._fields), np.float32)
        reply = self._infer(_MODEL, IMAGE=image, PREVIOUS_WEATHER=before)
        found = Detections(*(reply.as_numpy(name).copy() for name in ("BOXES", "SCORES", "CLASSES")))
        return Analysis(Weather(*reply.as_numpy("WEATHER").tolist()), found)

    def has_opinion(self) -> bool:
        """Whether some server has loaded a second opinion."""
        if all(server.problem(_OPINION) for server in self._by_priority()):
            return False
        with suppress(ServiceError):
            self.opinion(np.zeros((64, 64, 3), np.uint8))
            return True
        return False

    def opinion(self, picture: Image) -> float:
        """The `Opinion` of the server's second model."""
        shift = float(self._infer(_OPINION, IMAGE=picture).as_numpy("SHIFT")[0])
        if math.isnan(shift):
            raise ServiceError("a Triton server has no SKYSWEEP_MODELS__SECOND_OPINION in its environment")
        return shift

    def _infer(self, model: str, **arrays: NDArray[Any]) -> Any:
        inputs = [
            InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
            for name, array in arrays.items()
        ]
        problems = []
        for server in self._by_priority():
            start = time.monotonic()
            if not (problem := server.retry_at and server.problem(model)):
                try:
                    reply = server.client.infer(model, inputs, client_timeout=self._models.triton_timeout_s)
                except InferenceServerException as error:
                    problem = _first_line(error)
                    if STAGE_FAULT in error.message():
                        raise InputError(f"Triton at {server.address}: {problem}") from error
                else:
                    server.retry_at = 0
                    return reply
            problems.append(f"Triton at {server.address}: {problem}")
            if not server.retry_at:
                logger.warning("%s", problems[-1])
            # A server that hangs may waste at most a tenth of our time.
            server.retry_at = time.monotonic() + max(_BACKOFF_S, 10 * (time.monotonic() - start))
        raise ServiceError("; ".join(problems))

    def _by_priority(self) -> Iterator[_Server]:
        """The servers in the order to try them. Those that failed lately come last, but are still tried."""
        now = time.monotonic()
        if now > self._refresh_at:
            self._preferred, self._refresh_at = self._find_preferred(), now + _REFRESH_S
            wanted = {*self._preferred, *self._named}
            self._servers = {each: self._servers.get(each) or self._connect(each) for each in wanted}
        servers = random.sample(list(self._servers.values()), len(self._servers))
        yield from sorted(servers, key=lambda each: (each.retry_at > now, each.address in self._named))

    def _connect(self, address: str) -> _Server:
        models, credentials = self._models, None
        if bool(models.triton_ca or models.triton_key) if models.triton_tls is None else models.triton_tls:
            key = models.triton_key and models.triton_key.get_secret_value()
            texts = models.triton_ca, key, models.triton_certificate
            credentials = grpc.ssl_channel_credentials(*(text.encode() if text else None for text in texts))
        client = InferenceServerClient(address, creds=credentials, channel_args=list(_CHANNEL.items()))
        return _Server(address, client)


def _first_line(error: Any) -> str:
    return str(error.message().partition("\n")[0][:200])
