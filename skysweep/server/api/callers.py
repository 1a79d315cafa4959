"""Who is calling. A route names the least role that it needs, by the type of a parameter."""

from typing import Annotated, get_args

from fastapi import Depends, FastAPI, HTTPException, Request, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from fastapi.security import HTTPBearer, SecurityScopes

from skysweep.core.errors import ConflictError
from skysweep.search.store.tokens import Role
from skysweep.server.access.tokens import Caller
from skysweep.server.api.auth import OPEN_PATHS

_RANKS = get_args(Role)
_BEARER = HTTPBearer(
    scheme_name="token",
    description="From `skysweep tokens add`. Each route names the least role that it needs.",
    auto_error=False,  # The middleware has checked it, or the cookie.
)


async def authorise(
    request: Request, needed: SecurityScopes, _: Annotated[object, Depends(_BEARER)]
) -> Caller:
    caller: Caller = request.state.caller
    (role,) = needed.scopes
    if role == "drone":
        if caller.role != "operator" and caller.drone != request.path_params["drone"]:
            raise HTTPException(403, "this needs the drone's own key, or the role operator")
    elif _RANKS.index(caller.role) < _RANKS.index(role):
        raise HTTPException(403, f"this needs the role {role}, and your token has the role {caller.role}")
    is_edit = role == "coordinator" and request.method not in ("GET", "HEAD")
    if is_edit and await run_in_threadpool(request.app.state.store.operation.is_closed):
        raise ConflictError("the operation is closed: an operator can reopen it")
    return caller


Viewer = Annotated[Caller, Security(authorise, scopes=["viewer"])]
Coordinator = Annotated[Caller, Security(authorise, scopes=["coordinator"])]
"""Changes that take this role are edits, which a closed operation refuses."""
Operator = Annotated[Caller, Security(authorise, scopes=["operator"])]
Publisher = Annotated[Caller, Security(authorise, scopes=["drone"])]
"""The key of the drone in the path, or an operator."""


def least_role(route: RouteContext) -> str | None:
    """The role that a route's parameters name."""
    roles = [each.own_oauth_scopes for each in route.dependant.dependencies if each.call is authorise]
    return str(roles[0][0]) if roles else None


def require_roles(app: FastAPI) -> None:
    """A route that forgot its role would be open to every token, so nothing is served at all."""
    for route in iter_route_contexts(app.routes):
        needs_role = isinstance(route.original_route, APIRoute) and route.path not in OPEN_PATHS
        if needs_role and not least_role(route):
            raise TypeError(f"the route {route.path} needs a parameter typed Viewer, Coordinator or Operator")
