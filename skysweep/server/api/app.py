"""The HTTP API and the map page."""

import importlib
import pkgutil
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from skysweep.core.errors import ServiceError
from skysweep.core.http.headers import SafeHeaders
from skysweep.core.http.limits import refuse_bad_requests
from skysweep.core.redis_client import connect
from skysweep.core.settings import Settings
from skysweep.footage.transport.log import PARTITIONS
from skysweep.search.store.store import Store
from skysweep.server.access.tokens import Tokens
from skysweep.server.api import routes
from skysweep.server.api.auth import Authenticator, RequireToken
from skysweep.server.api.callers import require_roles
from skysweep.server.api.pages import WEB, page_routes

_DESCRIPTION = (
    "Times are ISO 8601 in UTC, and coordinates are longitude, latitude. "
    "Requests tried from this page are real, and use the token that you signed in with."
)


class Refusal(BaseModel):
    detail: str


_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": Refusal,
        "description": "401 no valid token, 403 the wrong role, 404 not there, 409 at odds with what is "
        "stored, 413 too large, 422 not valid, 429 too many wrong tokens",
    },
    503: {"model": Refusal, "description": "A service is away: try again"},
}


def create_app(settings: Settings) -> FastAPI:
    """The application, for settings with a token and a Redis URL."""
    store = Store(connect(settings))
    authenticator = Authenticator(Tokens(store, settings), f"skysweep_{settings.port}", settings.data_dir)
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Skysweep", description=_DESCRIPTION, version=version("skysweep"), docs_url=None, redoc_url=None
    )
    app.state.store = store
    refuse_bad_requests(app, settings.data_dir)
    app.add_middleware(RequireToken, authenticator=authenticator)
    app.add_middleware(SafeHeaders)

    @app.get("/healthz", tags=["monitoring"], responses={503: _REFUSALS[503]})
    def health() -> dict[str, str]:
        """200 while Redis answers and every part of the packet log has an ingest actor."""
        if unowned := store.leases.unowned_partitions():
            raise ServiceError(f"{unowned} of the packet log's {PARTITIONS} partitions have no ingest actor")
        return {"status": "ok"}

    for module in pkgutil.iter_modules(routes.__path__):
        router = importlib.import_module(f"{routes.__name__}.{module.name}").router(store, settings)
        app.include_router(router, tags=None if router.tags else [module.name], responses=_REFUSALS)
    app.include_router(page_routes(authenticator))
    require_roles(app)
    app.mount("/static", StaticFiles(directory=str(WEB / "static")))
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_offline", "static")]))
    return app
