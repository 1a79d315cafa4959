"""Refuses bodies that are too large or malformed, without repeating what they held."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from redis import RedisError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skysweep.errors import ConflictError, InputError, MissingError, ServiceError

MAX_BODY_BYTES = 256 * 2**10

_STATUSES = {InputError: 422, MissingError: 404, ConflictError: 409, ServiceError: 503}


def refuse_bad_requests(app: FastAPI) -> None:
    """Every refusal is JSON with one line of `detail`."""
    app.add_middleware(_LimitBodies)
    app.add_exception_handler(RedisError, lambda *_: _refusal(503, "Redis cannot be reached"))
    app.add_exception_handler(RequestValidationError, _invalid)
    for kind in _STATUSES:
        app.add_exception_handler(kind, _failed)


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail[:500].encode(errors="replace").decode()}, status)


def _failed(_: Request, error: Exception) -> Response:
    return _refusal(next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error))


def _invalid(_: Request, error: Exception) -> Response:
    """FastAPI's own reply quotes the input, which may hold a camera's password."""
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    return _refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")


class _LimitBodies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, detail = 0, f"the body is over {MAX_BODY_BYTES >> 10} KiB"

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, detail)
            return message

        declared = Headers(scope=scope).get("content-length", "") if scope["type"] == "http" else ""
        too_large = declared.isdecimal() and float(declared) > MAX_BODY_BYTES
        await (_refusal(413, detail) if too_large else self._app)(scope, counted, send)
