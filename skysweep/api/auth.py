"""Every request needs the token, except those to the few open paths."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OPEN_PATHS = frozenset({"/healthz", "/signin"})

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True, repr=False)
class Token:
    secret: str
    cookie: str
    """Browsers share cookies between ports, so each server names its own."""

    def matches(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self.secret.encode())

    def is_in(self, request: HTTPConnection) -> bool:
        bearer = _bearer(request)
        return self.matches(request.cookies.get(self.cookie, "") if bearer is None else bearer)


class RequireToken:
    """Middleware, so that a route added later is closed unless it is listed as open."""

    def __init__(self, app: ASGIApp, token: Token) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and scope["path"] not in OPEN_PATHS:
            request = HTTPConnection(scope)
            if not self._token.is_in(request):
                app = _refusal(request)
            elif _may_be_forged(request):
                app = JSONResponse({"detail": "with the sign-in cookie, only the map may change things"}, 403)
        await app(scope, receive, send)


class SafeHeaders:
    """Middleware that tells browsers to keep every reply to themselves."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)


def _bearer(request: HTTPConnection) -> str | None:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else None


def _may_be_forged(request: HTTPConnection) -> bool:
    """A browser adds the cookie to requests from any page on this host, whatever its port."""
    if request.scope.get("method") in ("GET", "HEAD") or _bearer(request) is not None:
        return False
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site != "same-origin"
    return request.headers.get("origin", "").partition("://")[2] != request.headers.get("host")


def _refusal(request: HTTPConnection) -> Response:
    if request.scope["path"] == "/" and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse("/signin", 303)
    detail = "a valid token is needed: send `Authorization: Bearer TOKEN`, or open /signin"
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
