"""Named tokens and their roles. Redis keeps only their hashes."""

import hashlib
import hmac
import secrets
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from redis import Redis

from skysweep.core.errors import ConflictError, MissingError, ServiceError
from skysweep.core.settings import Settings
from skysweep.footage.transport.messages import Name
from skysweep.sources.registry import Registry

TOKENS = "skysweep:server:tokens"
MAX_TOKENS = 1000

Role = Literal["drone", "viewer", "coordinator", "operator"]


class Caller(NamedTuple):
    name: str
    role: Role
    drone: str | None = None
    """The one drone that a drone key may publish for."""


FIRST_OPERATOR = Caller("operator", "operator")
_SHARED_NAME = "Shared QR code"


class Token(BaseModel):
    """What is known of a token, which is not the token itself."""

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    name: Name
    role: Role
    drone: Name | None = None
    made_by: str
    made_at: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))


def digest(secret: str) -> str:
    """Tokens are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        if settings.token is None:
            raise ServiceError("the API needs a token")
        self._redis: Any = redis  # redis-py types each reply as possibly awaitable.
        self._first = settings.token.get_secret_value()

    def is_first(self, secret: str) -> bool:
        """Whether it is the `token` setting, which works even while Redis is away."""
        return secrets.compare_digest(digest(secret), digest(self._first))

    def caller(self, secret: str) -> Caller | None:
        """Whose token or drone key it is."""
        if self.is_first(secret):
            return FIRST_OPERATOR
        if record := self._redis.hget(TOKENS, digest(secret)):
            token = Token.model_validate_json(record)
            return Caller(token.name, token.role, token.drone)
        source = Registry(self._redis).holder_of(secret)
        return Caller(source.id, "drone", source.id) if source else None

    def all(self) -> list[Token]:
        """Oldest first."""
        return sorted(_read(self._redis).values(), key=lambda token: (token.made_at, token.name))

    def add(self, token: Token, secret: str | None = None) -> str:
        """Returns the secret, which cannot be had again."""
        secret = secret or secrets.token_hex(24)

        def attempt(pipe: Any) -> None:
            names = [each.name.casefold() for each in _read(pipe).values()]
            if token.name.casefold() in [*names, FIRST_OPERATOR.name]:  # Histories name who did what.
                raise ConflictError(f"a token is named {token.name} already: revoke it, or use another name")
            if len(names) >= MAX_TOKENS:
                raise ConflictError(f"there are {MAX_TOKENS} tokens, which is the limit")
            pipe.multi()
            pipe.hset(TOKENS, digest(secret), token.model_dump_json())

        self._redis.transaction(attempt, TOKENS)
        return secret

    def revoke(self, token_id: str) -> None:
        found = [hashed for hashed, token in _read(self._redis).items() if token.id == token_id]
        if not found:
            raise MissingError(f"there is no token {token_id}")
        self._redis.hdel(TOKENS, *found)

    def shared_viewer(self) -> str:
        """The secret for the QR code of `up --lan`: the same at each start until revoked, yet not stored."""

        def secret_of(token: Token) -> str:
            return hmac.new(self._first.encode(), token.id.encode(), "sha256").hexdigest()[:32]

        for hashed, token in _read(self._redis).items():
            if token.name.casefold() == _SHARED_NAME.casefold():
                if hashed == digest(secret_of(token)):
                    return secret_of(token)
                self.revoke(token.id)
        token = Token(name=_SHARED_NAME, role="viewer", made_by=FIRST_OPERATOR.name)
        return self.add(token, secret_of(token))


def _read(redis: Any) -> dict[str, Token]:
    return {key.decode(): Token.model_validate_json(each) for key, each in redis.hgetall(TOKENS).items()}
