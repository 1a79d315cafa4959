"""Brings stored data up to the format of this release, one numbered step at a time.

A step may be cut short and run again, and may run beside the mergers, so it must be idempotent.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

from redis import Redis

from skysweep.core.errors import ServiceError
from skysweep.search.incidents.feature import to_feature
from skysweep.search.incidents.incident import Incident
from skysweep.search.incidents.records import encode
from skysweep.search.store import keys
from skysweep.search.store.section import queue_commands
from skysweep.search.store.transaction import Transaction, transact

_BATCH_INCIDENTS = 500


def _complete_features(redis: Redis) -> None:
    """Rewrite the features that lack properties, of which `other_positions` was the last to be added."""

    def rewrite(ids: list[bytes], transaction: Transaction) -> None:
        (records,) = transaction.read(("HMGET", keys.INCIDENTS, *ids))
        for incident in map(Incident.decode, filter(None, records)):
            queue_commands(
                transaction.pipe, ("HSET", keys.FEATURES, incident.id, encode(to_feature(incident)))
            )

    features = cast(Iterator[tuple[bytes, bytes]], redis.hscan_iter(keys.FEATURES, count=2000))
    ids = [id for id, text in features if b'"other_positions":' not in text]
    for at in range(0, len(ids), _BATCH_INCIDENTS):
        transact(redis, partial(rewrite, ids[at : at + _BATCH_INCIDENTS]))


MIGRATIONS: dict[int, Callable[[Redis], None]] = {
    2: _complete_features,
}
"""Each step, by the format version that it leads to."""

STORE_VERSION = max(MIGRATIONS)


def migrate(redis: Redis) -> None:
    """Mark an empty store as current, upgrade an older one, and refuse one that a later release wrote."""
    redis.set(keys.FORMAT, STORE_VERSION, nx=True)
    if (stored := int(redis.get(keys.FORMAT) or STORE_VERSION)) > STORE_VERSION:
        raise ServiceError(
            f"the stored operation has format version {stored}, and this Skysweep reads "
            f"{STORE_VERSION}: upgrade Skysweep"
        )
    for version in range(stored + 1, STORE_VERSION + 1):
        MIGRATIONS[version](redis)
        redis.set(keys.FORMAT, version)
