"""The Ray Serve application."""

import importlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from ray import serve

from skysweep.services.process import LOOPBACK
from skysweep.settings import Settings

_MAX_CONNECTIONS = 1000


def _keep_replica_on_loopback() -> None:
    """Serve opens each replica's internal gRPC port on every interface, and has no setting for that."""
    replica: Any = importlib.import_module("ray.serve._private.replica")
    add_port = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, address: add_port(server, f"{LOOPBACK}:0")


@contextmanager
def serving(settings: Settings) -> Iterator[None]:
    """Serve the API and the map."""

    def build() -> Any:
        from skysweep.api.app import create_app  # In the replica: an app with clients cannot be pickled.

        if settings.ray.address is None:
            _keep_replica_on_loopback()
        return create_app(settings)

    @serve.deployment(
        max_ongoing_requests=_MAX_CONNECTIONS,  # Each open page holds one, for its events.
        graceful_shutdown_timeout_s=0.1,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 0},
    )
    @serve.ingress(build)
    class Api:
        pass

    logging.getLogger("ray.serve").disabled = True
    serve.start(
        http_options={"host": LOOPBACK, "port": settings.port},
        logging_config={
            "log_level": "WARNING",
            "enable_access_log": False,
        },  # A sign-in link holds the token.
    )
    serve.run(cast(serve.Deployment, Api).bind(), name="skysweep")
    try:
        yield
    finally:
        if settings.ray.address:  # The application would outlive us on a cluster that does.
            serve.delete("skysweep")
