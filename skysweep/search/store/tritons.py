"""The Triton servers on a cluster's nodes, which the autoscaler announces to the ingest actors."""

import json
from collections.abc import Sequence

from skysweep.core.redis_client import redis_errors
from skysweep.search.store import keys
from skysweep.search.store.section import StoreSection

_LIFE_S = 60


class TritonStore(StoreSection):
    def announce(self, addresses: Sequence[str]) -> None:
        self._redis.set(keys.TRITONS, json.dumps(addresses), ex=_LIFE_S)

    def announced(self) -> list[str]:
        with redis_errors(self._redis):
            return list(json.loads(self._redis.get(keys.TRITONS) or b"[]"))
