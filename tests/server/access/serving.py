"""The real application on a real port, with no Ray."""

from contextlib import contextmanager

import httpx

from skysweep.core.http.server import serve_in_thread
from skysweep.core.process import LOOPBACK, claim_port
from skysweep.core.running import advertise
from skysweep.search.store.tokens import Token
from skysweep.server.access.tokens import Tokens
from skysweep.server.api.app import create_app
from tests.support import TOKEN


def bearer(secret=TOKEN):
    return {"Authorization": f"Bearer {secret}"}


def add_token(store, settings, role, drone=None):
    token = Token(name=f"{drone or role} desk", role=role, drone=drone, made_by="operator")
    return Tokens(store, settings).add(token)


@contextmanager
def served(settings):
    """An operator's client. Commands find the server by `settings.data_dir`."""
    settings = settings.model_copy(update={"port": claim_port()})
    url = f"http://{LOOPBACK}:{settings.port}"
    with (
        serve_in_thread(create_app(settings), LOOPBACK, settings.port, "--port"),
        advertise(settings),
        httpx.Client(base_url=f"{url}/api/v1", headers=bearer(), trust_env=False, timeout=60) as http,
    ):
        yield http
