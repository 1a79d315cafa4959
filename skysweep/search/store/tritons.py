"""The Triton servers on a cluster's nodes, as the driver tells the ingest actors of them."""

import json
from collections.abc import Sequence

from redis import Redis

from skysweep.core.redis_client import redis_errors

_KEY = "skysweep:server:tritons"
_LIFE_S = 60


def announce(redis: Redis, addresses: Sequence[str]) -> None:
    redis.set(_KEY, json.dumps(addresses), ex=_LIFE_S)


def announced(redis: Redis) -> list[str]:
    with redis_errors(redis):
        return list(json.loads(redis.get(_KEY) or b"[]"))
