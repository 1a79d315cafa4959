"""Makes, checks and revokes tokens. Only their hashes are stored."""

import hashlib
import hmac
import secrets
from typing import NamedTuple

from skysweep.core.errors import MissingError, ServiceError
from skysweep.core.settings import Settings
from skysweep.search.store.store import Store
from skysweep.search.store.tokens import Role, Token
from skysweep.sources.registry import Registry


class Caller(NamedTuple):
    name: str
    role: Role
    drone: str | None = None
    """The one drone that a drone key may publish for."""


FIRST_OPERATOR = Caller("operator", "operator")
_SHARED_NAME = "Shared QR code"


def digest(secret: str) -> str:
    """Tokens are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, store: Store, settings: Settings) -> None:
        if settings.token is None:
            raise ServiceError("the API needs a token")
        self._stored, self._registry = store.tokens, Registry(store)
        self._first = settings.token.get_secret_value()

    def is_first(self, secret: str) -> bool:
        """Whether it is the `token` setting, which works even while Redis is away."""
        return secrets.compare_digest(digest(secret), digest(self._first))

    def caller(self, secret: str) -> Caller | None:
        """Find whose token or drone key it is."""
        if self.is_first(secret):
            return FIRST_OPERATOR
        if token := self._stored.get(digest(secret)):
            return Caller(token.name, token.role, token.drone)
        source = self._registry.holder_of(secret)
        return Caller(source.id, "drone", source.id) if source else None

    def all(self) -> list[Token]:
        return sorted(self._stored.all().values(), key=lambda token: (token.made_at, token.name))

    def add(self, token: Token, secret: str | None = None) -> str:
        """Returns the secret, which cannot be had again."""
        secret = secret or secrets.token_hex(24)
        self._stored.add(digest(secret), token, reserved_name=FIRST_OPERATOR.name)
        return secret

    def revoke(self, token_id: str) -> None:
        found = [hashed for hashed, token in self._stored.all().items() if token.id == token_id]
        if not found:
            raise MissingError(f"there is no token {token_id}")
        self._stored.remove(*found)

    def shared_viewer(self) -> str:
        """The secret for the QR code of `up --lan`: the same at each start until revoked, yet not stored."""

        def secret_of(token: Token) -> str:
            return hmac.new(self._first.encode(), token.id.encode(), "sha256").hexdigest()[:32]

        for hashed, token in self._stored.all().items():
            if token.name.casefold() == _SHARED_NAME.casefold():
                if hashed == digest(secret_of(token)):
                    return secret_of(token)
                self.revoke(token.id)
        token = Token(name=_SHARED_NAME, role="viewer", made_by=FIRST_OPERATOR.name)
        return self.add(token, secret_of(token))
