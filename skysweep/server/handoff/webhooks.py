"""Signed webhooks, as the Standard Webhooks specification has them."""

import asyncio
import base64
import hmac
import logging
import ssl
import time
from collections.abc import AsyncIterator

import httpx
import msgspec

from skysweep.core.errors import InputError, ServiceError
from skysweep.core.settings.handoff import Webhook
from skysweep.search.incidents.incident import iso_time
from skysweep.search.store.store import Store
from skysweep.server.handoff.notices import FORMAT_VERSION, POLL_S, TIMEOUT_S, Delivery, DeliveryLog

logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each address, and these may hold a secret.


def body_of(delivery: Delivery) -> bytes:
    """The body is the same at each try, so that a receiver can tell a repeat."""
    return msgspec.json.encode(
        {
            "version": FORMAT_VERSION,
            "type": f"incident.{delivery.notice.status if delivery.notice else 'retracted'}",
            "timestamp": iso_time(delivery.at),
            "sequence": delivery.sequence,
            "data": delivery.subject,
        }
    )


def signed_headers(key: bytes, delivery_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{delivery_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "user-agent": "Skysweep",
        "webhook-id": delivery_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


class WebhookReceiver:
    """Sends each delivery until it is accepted, and only then the next."""

    def __init__(self, webhook: Webhook, number: int, store: Store) -> None:
        self._webhook, self._url = webhook, httpx.URL(webhook.url.get_secret_value())
        self._deliveries = DeliveryLog(store, str(self._url))
        self.name = f"Webhook {number} at {self._url.host}"
        try:
            self._tls = ssl.create_default_context(cafile=webhook.ca_file)
        except OSError as error:
            raise InputError(f"{webhook.ca_file}: not a PEM certificate") from error

    async def serve(self) -> AsyncIterator[None]:
        """Yields after each success, and raises at the first failure."""
        # No proxy from the environment, and no redirect: positions go only where they were told to.
        async with httpx.AsyncClient(
            verify=self._tls, trust_env=False, follow_redirects=False, timeout=None
        ) as client:
            while True:
                deliveries = await asyncio.to_thread(self._deliveries.update)
                for delivery in (each for each in deliveries if not each.done):
                    await self._post(client, delivery)
                    delivery.done = True
                    record = self._deliveries.save if delivery.notice else self._deliveries.forget
                    await asyncio.to_thread(record, delivery)
                    yield
                await asyncio.sleep(POLL_S)

    async def _post(self, client: httpx.AsyncClient, delivery: Delivery) -> None:
        body = body_of(delivery)
        headers = signed_headers(self._webhook.key, delivery.id, body)
        # The answer is streamed so that its body, which may be endless, is never read.
        async with (
            asyncio.timeout(TIMEOUT_S),
            client.stream("POST", self._url, content=body, headers=headers) as answer,
        ):
            if not answer.is_success:
                redirect = ", and redirects are not followed" if answer.is_redirect else ""
                raise ServiceError(f"it answers {answer.status_code}{redirect}")
