"""What the store's sections share."""

from typing import Any

from redis import Redis
from redis.client import Pipeline

Batch = Pipeline
"""Writes that are sent together. Outside the store it is only passed on, to methods named `queue...`."""


def queue_commands(batch: Batch, *commands: tuple[object, ...]) -> None:
    """This is faster than the client's named methods, which counts when merging."""
    for command in commands:
        batch.execute_command(*command)  # type: ignore[no-untyped-call]


class StoreSection:
    """Owns the keys of one subject."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def _field(self, key: str, field: str) -> bytes | None:
        value: bytes | None = self._call("HGET", key, field)
        return value

    def _call(self, *command: object) -> Any:
        """The reply holds bytes, which the client's own methods would type as possibly being text."""
        return self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
