"""What the store's sections share."""

from typing import Any

from redis import Redis
from redis.client import Pipeline

Batch = Pipeline
"""Writes that are sent together. Outside the store it is only passed on, to methods named `queue...`."""


class Section:
    """Owns the keys of one subject."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def _call(self, *command: object) -> Any:
        """The reply holds bytes, which the client's own methods would type as possibly being text."""
        return self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
