"""Who is calling. A route names the least role that it needs, by the type of a parameter."""

from typing import Annotated, NamedTuple

from fastapi import Depends


class Caller(NamedTuple):
    name: str
    role: str


def _caller() -> Caller:
    return Caller("operator", "operator")


Viewer = Annotated[Caller, Depends(_caller)]
Coordinator = Annotated[Caller, Depends(_caller)]
Operator = Annotated[Caller, Depends(_caller)]
