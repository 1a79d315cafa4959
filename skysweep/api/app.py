"""The HTTP API and the map page. docs/api.md is their reference."""

import importlib
import pkgutil
from importlib.metadata import version
from importlib.resources import files
from urllib.parse import parse_qs

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles

from skysweep.api import routes
from skysweep.api.auth import RequireToken, SafeHeaders, Token
from skysweep.api.limits import refuse_bad_requests
from skysweep.errors import ServiceError
from skysweep.incidents.store import Store
from skysweep.services.redis_client import connect
from skysweep.settings import Settings

_WEB = files("skysweep.web")
_MAX_FORM_BYTES = 1024
_SIGNED_IN_S = 7 * 24 * 3600


def create_app(settings: Settings) -> FastAPI:
    """The application, for settings with a token and a Redis URL."""
    if settings.token is None:
        raise ServiceError("the API needs a token")
    token = Token(settings.token.get_secret_value(), f"skysweep_{settings.port}")
    store = Store(connect(settings))
    # FastAPI's documentation pages load their scripts from the internet.
    app = FastAPI(title="Skysweep", version=version("skysweep"), docs_url=None, redoc_url=None)
    refuse_bad_requests(app)
    app.add_middleware(RequireToken, token=token)
    app.add_middleware(SafeHeaders)

    @app.get("/healthz")
    def health() -> dict[str, str]:
        """200 while Redis answers and every ingest actor is at work."""
        if silent := store.silent_actors(settings.ray.ingest_actors):
            raise HTTPException(
                503, f"{silent} of {settings.ray.ingest_actors} ingest actors are not working"
            )
        return {"status": "ok"}

    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        app.include_router(importlib.import_module(module.name).router(store, settings))
    app.include_router(_page_routes(token))
    app.mount("/static", StaticFiles(directory=str(_WEB / "static")))
    return app


def _page_routes(token: Token) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    def sign_in(offered: str | None) -> Response:
        if offered is not None and token.matches(offered.strip()):
            response = RedirectResponse("/", 303)
            response.set_cookie(token.cookie, token.secret, _SIGNED_IN_S, httponly=True, samesite="lax")
            return response
        page = (_WEB / "signin.html").read_text("utf-8")
        return HTMLResponse(page) if offered is None else HTMLResponse(page.replace(" hidden>", ">"), 401)

    @routes.get("/")
    def map_page() -> Response:
        return HTMLResponse((_WEB / "map.html").read_bytes())

    @routes.get("/signin")
    def sign_in_by_link(request: Request) -> Response:
        return sign_in(request.query_params.get("token"))

    @routes.post("/signin")
    async def sign_in_by_form(request: Request) -> Response:
        body = b""
        async for part in request.stream():
            if len(body := body + part) > _MAX_FORM_BYTES:
                raise HTTPException(413, f"the form is over {_MAX_FORM_BYTES} bytes")
        return sign_in(parse_qs(body.decode(errors="replace")).get("token", [""])[0])

    return routes
