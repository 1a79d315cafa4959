"""How the command line calls the API of the `up` that runs in a data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.process import LOOPBACK
from skysweep.core.running import find_api
from skysweep.core.settings import Settings

_TIMEOUT = httpx.Timeout(60)


@contextmanager
def open_reply(settings: Settings, method: str, route: str, **request: Any) -> Iterator[httpx.Response]:
    """The reply, not yet read. A refusal raises, with the server's reason."""
    port, token = find_api(settings)
    url, headers = f"http://{LOOPBACK}:{port}/api/v1/{route}", {"Authorization": f"Bearer {token}"}
    request = {"timeout": _TIMEOUT, **request}
    try:
        with httpx.stream(method, url, headers=headers, trust_env=False, **request) as reply:
            if reply.is_error:
                reply.read()
                is_ours = reply.headers.get("content-type") == "application/json"
                detail = reply.json()["detail"] if is_ours else f"port {port} answers {reply.status_code}"
                raise (ServiceError if reply.is_server_error else InputError)(detail)
            yield reply
    except httpx.HTTPError as error:
        raise ServiceError(f"Skysweep does not answer on port {port}: start `skysweep up`") from error


def call_api(settings: Settings, method: str, route: str, body: object = None, **request: Any) -> Any:
    """The reply's JSON, for a request with `body` as JSON."""
    with open_reply(settings, method, route, json=body, **request) as reply:
        return reply.json() if reply.read() else None
