"""The pages: the map, signing in and out, and the API's own documentation."""

from html import escape
from importlib.resources import files
from urllib.parse import parse_qs

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from skysweep.core.http.limits import body_limit
from skysweep.server.api.auth import Authenticator
from skysweep.server.api.callers import Viewer

WEB = files("skysweep.server.web")

_MAX_FORM_BYTES = 1024
_SIGNED_IN_S = 7 * 24 * 3600
_NO_PROBLEM = '<p role="alert" hidden></p>'


def page_routes(authenticator: Authenticator) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    async def sign_in(request: Request, secret: str) -> Response:
        try:
            caller = await authenticator.identify(request, secret)
        except HTTPException as error:
            return _sign_in_page(error.status_code, f"{error.detail[0].upper()}{error.detail[1:]}.")
        if caller is None:
            return _sign_in_page(401, "That token is not right, or has been revoked.")
        if caller.role == "drone":
            return _sign_in_page(403, "That is a drone’s key, which cannot open the map.")
        response, secure = RedirectResponse("/", 303), request.url.scheme == "https"
        response.set_cookie(
            authenticator.cookie, secret, _SIGNED_IN_S, secure=secure, httponly=True, samesite="lax"
        )
        return response

    @routes.get("/")
    def map_page(_: Viewer) -> Response:
        return HTMLResponse((WEB / "map.html").read_bytes())

    @routes.get("/docs")
    def documentation(_: Viewer) -> Response:
        return HTMLResponse((WEB / "apidocs.html").read_bytes())

    @routes.get("/docs/start.js")
    def documentation_script(_: Viewer) -> Response:
        return Response((WEB / "apidocs.js").read_bytes(), media_type="text/javascript")

    @routes.get("/signin")
    async def sign_in_by_link(request: Request, token: str | None = None) -> Response:
        return _sign_in_page() if token is None else await sign_in(request, token.strip())

    @routes.post("/signin", openapi_extra=body_limit(_MAX_FORM_BYTES))
    async def sign_in_by_form(request: Request) -> Response:
        form = parse_qs((await request.body()).decode(errors="replace"))
        return await sign_in(request, form.get("token", [""])[0].strip())

    @routes.post("/signout")
    def sign_out(_: Viewer) -> Response:
        response = RedirectResponse("/signin", 303)
        response.delete_cookie(authenticator.cookie)
        return response

    return routes


def _sign_in_page(status: int = 200, problem: str | None = None) -> Response:
    page = (WEB / "signin.html").read_text("utf-8")
    shown = _NO_PROBLEM if problem is None else f'<p role="alert">{escape(problem)}</p>'
    return HTMLResponse(page.replace(_NO_PROBLEM, shown), status)
