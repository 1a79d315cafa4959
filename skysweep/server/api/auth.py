"""Every request needs a token, except those to the few open paths."""

import time
from pathlib import Path

import anyio
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skysweep.core.errors import ServiceError
from skysweep.core.http.limits import redis_problem, refusal
from skysweep.core.redis_client import StoreError
from skysweep.server.access.attempts import WINDOW_S, Attempts
from skysweep.server.access.tokens import FIRST_OPERATOR, Caller, Tokens, digest

OPEN_PATHS = frozenset({"/healthz", "/signin"})

_RECHECK_S = 1.0


class Authenticator:
    """Says whose a token is."""

    def __init__(self, tokens: Tokens, cookie: str, data_dir: Path) -> None:
        self._tokens, self._attempts, self._data_dir = tokens, Attempts(), data_dir
        self.cookie = cookie
        """Browsers share cookies between ports, so each server names its own."""

    async def identify(self, request: HTTPConnection, secret: str) -> Caller | None:
        """Raises `HTTPException` if Redis is away, or if this address has tried too many wrong tokens."""
        if not secret:
            return None
        attempt = request.client.host if request.client else "", digest(secret)
        if not self._attempts.allows(*attempt):
            detail = f"too many wrong tokens came from this address: wait {WINDOW_S} s"
            raise HTTPException(429, detail, {"Retry-After": str(WINDOW_S)})
        try:
            first = self._tokens.is_first(secret)
            caller = FIRST_OPERATOR if first else await run_in_threadpool(self._tokens.caller, secret)
        except StoreError:
            raise HTTPException(503, redis_problem(self._data_dir)) from None
        except ServiceError as error:
            raise HTTPException(503, str(error)) from None
        self._attempts.note(*attempt, right=caller is not None)
        return caller

    async def caller_of(self, request: HTTPConnection) -> Caller:
        """Raises `HTTPException` unless the request may go on to its route, which checks the role."""
        bearer = _bearer(request)
        caller = await self.identify(
            request, request.cookies.get(self.cookie, "") if bearer is None else bearer
        )
        if caller is None:
            detail = "a valid token is needed: send `Authorization: Bearer TOKEN`, or open /signin"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if _may_be_forged(request):
            raise HTTPException(403, "with the sign-in cookie, only the map may change things")
        if caller.role == "drone" and not request.scope["path"].endswith("/poses"):
            raise HTTPException(403, "a drone's key can only publish its poses")
        return caller


class RequireToken:
    """The check is middleware, so that static files and unknown paths are closed too."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in OPEN_PATHS:
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        try:
            request.state.caller = await self._authenticator.caller_of(request)
        except HTTPException as error:
            is_page = scope["path"] in ("/", "/docs") and "text/html" in request.headers.get("accept", "")
            if error.status_code == 401 and is_page:
                await RedirectResponse("/signin", 303)(scope, receive, send)
            else:
                await refusal(error.status_code, error.detail, error.headers)(scope, receive, send)
        else:
            await self._serve_until_revoked(request, receive, send)

    async def _serve_until_revoked(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        """An event stream outlives the check at its start, so it is checked again as it sends."""
        is_stream, checked_at = False, time.monotonic()

        async def send_if_allowed(message: Message) -> None:
            nonlocal is_stream, checked_at
            if message["type"] == "http.response.start":
                is_stream = "text/event-stream" in Headers(raw=message["headers"]).get("content-type", "")
            elif is_stream and time.monotonic() - checked_at > _RECHECK_S:
                try:
                    await self._authenticator.caller_of(request)
                except HTTPException:
                    serving.cancel()
                checked_at = time.monotonic()
            if not serving.cancel_called:
                await send(message)

        with anyio.CancelScope() as serving:
            await self._app(request.scope, receive, send_if_allowed)
        if serving.cancel_called:
            await send({"type": "http.response.body"})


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
