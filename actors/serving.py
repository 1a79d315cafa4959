"""The Ray Serve application."""

from typing import Any

from ray import serve

from skysweep.settings import Settings

_MAX_CONNECTIONS = 1000


def deploy(settings: Settings) -> None:
    """Serve the API and the map, and return once they answer."""

    def build() -> Any:
        from skysweep.api.app import create_app  # In the replica: an app with clients cannot be pickled.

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

    serve.run(Api.bind(), name="skysweep")
