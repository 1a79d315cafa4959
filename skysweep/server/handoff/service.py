"""Runs the TAK link and the webhooks beside an operation, each by itself."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from skysweep.core.background import repeating
from skysweep.core.errors import ServiceError
from skysweep.core.redis_client import StoreError, connect
from skysweep.core.settings import Settings
from skysweep.search.incidents.incident import iso_time
from skysweep.search.store.store import Store

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 30.0

_logger = logging.getLogger(__name__)


class Receiver(Protocol):
    name: str

    def serve(self) -> AsyncIterator[None]:
        """Yields at each success, and ends only by raising."""
        ...


def open_receivers(store: Store, settings: Settings) -> list[Receiver]:
    """Open the configured receivers without contacting them. Raises `InputError` for a bad certificate."""
    receivers: list[Receiver] = []
    if settings.handoff.tak:
        from skysweep.server.handoff.tak import TakReceiver

        receivers.append(TakReceiver(settings.handoff.tak, store))
    if webhooks := settings.handoff.webhooks:
        from skysweep.server.handoff.webhooks import WebhookReceiver

        receivers += [WebhookReceiver(each, number, store) for number, each in enumerate(webhooks, 1)]
    return receivers


@contextmanager
def handing_off(settings: Settings) -> Iterator[None]:
    """Keep every configured receiver up to date. With none, nothing is contacted."""
    with connect(settings) as redis:
        store, stop = Store(redis), threading.Event()
        receivers = open_receivers(store, settings)
        with store.errors():
            store.handoff.clear_failures()

        async def serve_all() -> float:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(_keep_serving(each, store)) for each in receivers]
                while tasks and not stop.is_set():
                    await asyncio.sleep(0.1)
                for task in tasks:
                    task.cancel()
            return threading.TIMEOUT_MAX

        with repeating("Handing off", lambda: asyncio.run(serve_all()), stop):
            yield


async def _keep_serving(receiver: Receiver, store: Store) -> None:
    """Retry for ever, since a receiver may be away for a whole shift."""
    retry_s, failing_since = _FIRST_RETRY_S, None
    while True:
        try:
            async for _ in receiver.serve():
                if failing_since:
                    await asyncio.to_thread(store.handoff.clear_failure, receiver.name)
                    _logger.info("%s is reached again", receiver.name)
                retry_s, failing_since = _FIRST_RETRY_S, None
        except StoreError:  # This is not the receiver's fault, and no alarm can be stored.
            await asyncio.sleep(1)
        except Exception as error:
            if not failing_since:
                _logger.warning("%s is not being updated: %s", receiver.name, _cause(error))
            failing_since = failing_since or iso_time(time.time())
            message = (
                f"{receiver.name} has not been updated since {failing_since[11:16]} UTC: {_cause(error)}"
            )
            with suppress(StoreError):
                await asyncio.to_thread(store.handoff.set_failure, receiver.name, message)
            await asyncio.sleep(retry_s * random.uniform(0.8, 1))
            retry_s = min(2 * retry_s, _LONGEST_RETRY_S)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it does not answer"
    return str(error) if isinstance(error, ServiceError) else f"{type(error).__name__}: {error!s:.200}"
