"""How the command line calls the API of the `up` that runs in a data folder."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any

from skysweep.errors import InputError, ServiceError
from skysweep.services.process import LOOPBACK
from skysweep.services.running import find_api
from skysweep.settings import Settings

_TIMEOUT_S = 60


def call_api(settings: Settings, method: str, route: str, content: object = None) -> Any:
    """The reply's JSON. A refusal raises, with the server's reason."""
    port, token = find_api(settings)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        with closing(HTTPConnection(LOOPBACK, port, timeout=_TIMEOUT_S)) as connection:
            body = None if content is None else json.dumps(content)
            connection.request(method, f"/api/v1/{route}", body, headers)
            reply = connection.getresponse()
            answer = json.loads(reply.read() or "null")
    except (OSError, HTTPException, ValueError) as error:
        raise ServiceError(f"Skysweep does not answer on port {port}: start `skysweep up`") from error
    if reply.status >= 400:
        raise (ServiceError if reply.status >= 500 else InputError)(answer["detail"])
    return answer
