"""Connections to the Redis named in the settings."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.settings import Settings

TIMEOUT_S = 10

StoreError = RedisError
"""What any call to the store raises when Redis fails. Its users need not import the client."""


def url_of(settings: Settings) -> str:
    """The URL, password included."""
    if settings.redis_url is None:
        raise ServiceError("no Redis is running or set")
    return settings.redis_url.get_secret_value()


def connect(settings: Settings) -> Redis:
    """A client, which connects at its first command. Callers retry whole steps, so it retries nothing."""
    try:
        return Redis.from_url(
            url_of(settings), protocol=2, socket_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0)
        )
    except ValueError:
        raise InputError("setting redis_url: expected redis://:password@host:port/0") from None


@contextmanager
def redis_errors(redis: Redis) -> Iterator[None]:
    """Turn a failure into a `ServiceError` that names the server, but not its password."""
    try:
        yield
    except RedisError as error:
        options = redis.connection_pool.connection_kwargs
        place = options.get("path") or f"{options.get('host')}:{options.get('port', 6379)}"
        raise ServiceError(f"Redis at {place} cannot be used: {error}") from error
