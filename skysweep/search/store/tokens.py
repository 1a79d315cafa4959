"""Named tokens and their roles, by the hash of each token."""

import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from skysweep.core.errors import ConflictError
from skysweep.footage.transport.messages import Name
from skysweep.search.store import keys
from skysweep.search.store.section import Batch, StoreSection

MAX_TOKENS = 1000

Role = Literal["drone", "viewer", "coordinator", "operator"]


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


class TokenStore(StoreSection):
    def all(self) -> dict[str, Token]:
        stored = self._call("HGETALL", keys.TOKENS)
        return {hashed.decode(): Token.model_validate_json(each) for hashed, each in stored.items()}

    def get(self, hashed: str) -> Token | None:
        return Token.model_validate_json(record) if (record := self._field(keys.TOKENS, hashed)) else None

    def add(self, hashed: str, token: Token, reserved_name: str) -> None:
        """Each name must be unique, because an incident's history says who edited it by name."""

        def attempt(batch: Batch) -> None:
            names = [each.name.casefold() for each in self.all().values()]
            if token.name.casefold() in [*names, reserved_name]:
                raise ConflictError(f"a token is named {token.name} already: revoke it, or use another name")
            if len(names) >= MAX_TOKENS:
                raise ConflictError(f"there are {MAX_TOKENS} tokens, which is the limit")
            batch.multi()
            batch.hset(keys.TOKENS, hashed, token.model_dump_json())

        self._redis.transaction(attempt, keys.TOKENS)

    def remove(self, *hashes: str) -> None:
        self._redis.hdel(keys.TOKENS, *hashes)
