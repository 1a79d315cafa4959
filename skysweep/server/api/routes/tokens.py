"""The routes that say who is calling, and that make and revoke tokens."""

import segno
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from skysweep.core.errors import InputError
from skysweep.core.settings import Settings
from skysweep.footage.transport.messages import Name
from skysweep.search.store.store import Store
from skysweep.search.store.tokens import Role, Token
from skysweep.server.access.links import sign_in_link
from skysweep.server.access.tokens import Tokens
from skysweep.server.api.callers import Operator, Viewer


class Me(BaseModel):
    name: str
    role: Role


class NewToken(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    name: Name
    """What histories call its holder, such as a post or a call sign."""
    role: Role
    drone: Name | None = None
    """With the role `drone`, the one that it may publish for."""


class MadeToken(Token):
    """Only this reply holds the token. A drone's has no link."""

    token: str
    link: str | None
    qr: str | None


def router(store: Store, settings: Settings) -> APIRouter:
    routes, tokens = APIRouter(prefix="/api/v1"), Tokens(store, settings)

    @routes.get("/me")
    def me(caller: Viewer) -> Me:
        """The name and role of the caller's token."""
        return Me(name=caller.name, role=caller.role)

    @routes.get("/tokens")
    def list_tokens(_: Operator) -> list[Token]:
        """Every token that can be revoked, which leaves out the first operator's."""
        return tokens.all()

    @routes.post("/tokens", status_code=201)
    def add_token(caller: Operator, new: NewToken) -> MadeToken:
        """Make a token, with a link that signs in and its QR code as an SVG data URL."""
        if (new.role == "drone") != (new.drone is not None):
            raise InputError("the role `drone`, and no other, needs the id of a drone")
        token = Token(**new.model_dump(), made_by=caller.name)
        secret = tokens.add(token)
        link = None if new.role == "drone" else sign_in_link(settings, secret)
        qr = link and segno.make_qr(link).svg_data_uri(scale=6, light="white")
        return MadeToken(**token.model_dump(), token=secret, link=link, qr=qr)

    @routes.delete("/tokens/{token_id}", status_code=204)
    def revoke_token(_: Operator, token_id: str) -> None:
        """It stops working at once, and its event streams end."""
        tokens.revoke(token_id)

    return routes
