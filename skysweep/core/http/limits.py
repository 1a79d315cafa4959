"""Refuses bodies that are too large or malformed, without repeating what they held."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skysweep.core.disk import full_disk_problem
from skysweep.core.errors import ConflictError, InputError, MissingError, ServiceError
from skysweep.core.redis_client import StoreError

MAX_BODY_BYTES = 256 * 2**10
LIMIT_KEY = "x-max-body-bytes"

_STATUSES = {InputError: 422, MissingError: 404, ConflictError: 409, ServiceError: 503}

logger = logging.getLogger(__name__)


def refuse_bad_requests(app: FastAPI, data_dir: Path | None) -> None:
    """Make `app` answer every failure with JSON that has one line of `detail`."""
    app.add_middleware(_LimitBodies)
    app.add_exception_handler(StoreError, lambda *_: refusal(503, redis_problem(data_dir)))
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(Exception, _unexpected)
    for kind in _STATUSES:
        app.add_exception_handler(kind, _failed)


def redis_problem(data_dir: Path | None) -> str:
    return (data_dir and full_disk_problem(data_dir)) or "Redis cannot be reached"


def body_limit(size_bytes: int) -> dict[str, Any]:
    """The `openapi_extra` for a route that needs a limit other than `MAX_BODY_BYTES`."""
    return {LIMIT_KEY: size_bytes}


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail[:500].encode(errors="replace").decode()}, status, headers)


def _failed(_: Request, error: Exception) -> Response:
    return refusal(next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error))


def _unexpected(request: Request, error: Exception) -> Response:
    route = getattr(request.scope.get("route"), "path", "a route")  # The path itself may hold a secret.
    logger.error("The API failed at %s", route, exc_info=error)
    return refusal(500, "Skysweep failed to answer: see the alarms")


def _invalid(_: Request, error: Exception) -> Response:
    """FastAPI's own reply quotes the input, which may hold a camera's password."""
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    return refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")


class _LimitBodies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        def check(size: float) -> None:
            # The route is known by the time that anything reads the body.
            limit = (getattr(scope.get("route"), "openapi_extra", None) or {}).get(LIMIT_KEY, MAX_BODY_BYTES)
            if size > limit:
                shown = f"{limit >> 20} MiB" if limit % 2**20 == 0 else f"{limit >> 10} KiB"
                raise HTTPException(413, f"the body is over {shown}")

        async def counted() -> Message:
            nonlocal received
            declared = Headers(scope=scope).get("content-length", "")
            check(float(declared) if declared.isdecimal() else 0)
            message = await receive()
            check(received := received + len(message.get("body", b"")))
            return message

        await self._app(scope, counted if scope["type"] == "http" else receive, send)
