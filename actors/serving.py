"""The Ray Serve application."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from ray import serve

from skysweep.core.errors import ServiceError
from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.settings import Settings
from skysweep.search.alarms import alarm_on_errors

from .ray_internals import ON_THE_HEAD, keep_replica_on_loopback

_MAX_CONNECTIONS = 1000


def start_proxy(settings: Settings) -> None:
    """Open the map's port."""
    logging.getLogger("ray.serve").disabled = True
    if settings.ray.address:  # An `up` that was killed leaves its proxy running on the cluster.
        _withdraw()
        claim_port(settings.port)
    serve.start(
        proxy_location="HeadOnly",
        http_options={"host": LOOPBACK, "port": settings.port},
        logging_config={"log_level": "WARNING", "enable_access_log": False},  # A link holds a token.
    )


@contextmanager
def serving(settings: Settings) -> Iterator[None]:
    """Serve the API and the map on the head, since the data folder is there."""

    def build() -> Any:
        # This runs in the replica, because an app that holds clients cannot be pickled.
        from skysweep.server.api.app import create_app

        alarm_on_errors(settings)
        keep_replica_on_loopback()
        return create_app(settings)

    @serve.deployment(
        max_ongoing_requests=_MAX_CONNECTIONS,  # Each open page holds one, for its events.
        graceful_shutdown_timeout_s=0.1,
        graceful_shutdown_wait_loop_s=0.1,
        health_check_period_s=1,
        ray_actor_options={"num_cpus": 0, "resources": ON_THE_HEAD},
    )
    @serve.ingress(build)
    class Api:
        pass

    try:
        serve.run(cast(serve.Deployment, Api).bind(), name="skysweep")
        yield
    finally:
        if settings.ray.address:  # The cluster outlives us, and would keep the application and its port.
            _withdraw()


def _withdraw() -> None:
    if others := sorted(serve.status().applications.keys() - {"skysweep"}):
        raise ServiceError(f"Skysweep needs Ray Serve to itself, and this cluster serves {others[0]}")
    serve.shutdown()  # type: ignore[no-untyped-call]
