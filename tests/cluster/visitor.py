"""Ordinary clients of each kind of server, with no credentials.

`python visitor.py KIND ADDRESS...` prints those that were served. It trusts CLUSTER_AUTHORITY.
"""

import asyncio
import json
import os
import ssl
import sys
from contextlib import suppress

import grpc
import httpx
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry


def redis(address, authority):
    host, port = address.split(":")
    tls = {"ssl": True, "ssl_ca_data": authority} if authority else {}
    with (
        suppress(RedisError),
        Redis(host, port, socket_timeout=5, retry=Retry(NoBackoff(), 0), **tls) as client,
    ):
        return client.dbsize() >= 0
    return False


def kafka(address, authority):
    async def topics():
        context = authority and ssl.create_default_context(cadata=authority)
        tls = {"security_protocol": "SSL", "ssl_context": context} if authority else {}
        admin = AIOKafkaAdminClient(bootstrap_servers=address, request_timeout_ms=5000, **tls)
        try:
            await admin.start()
            return await admin.list_topics()
        finally:
            await admin.close()

    with suppress(KafkaError, OSError):
        return asyncio.run(topics()) is not None
    return False


def rpc(address, authority, identity=None):
    """Ray's and Triton's ports. Even "no such method" would mean that the server heard us."""
    keys = [text.encode() for text in (identity.key_pem, identity.certificate_pem)] if identity else []
    options = [("grpc.enable_http_proxy", 0)]
    channel = (
        grpc.secure_channel(address, grpc.ssl_channel_credentials(authority.encode(), *keys), options)
        if authority
        else grpc.insecure_channel(address, options)
    )
    with channel:
        try:
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=20)
        except grpc.RpcError as error:
            return error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNAUTHENTICATED)
    return True


def web(address, authority):
    with suppress(httpx.TransportError):
        reply = httpx.get(
            f"http{'s' if authority else ''}://{address}/metrics", verify=False, trust_env=False
        )
        return reply.status_code not in (401, 403)
    return False


def served(kind, address, authority):
    """In plain text or by TLS."""
    return any(globals()[kind](address, each) for each in (None, authority))


if __name__ == "__main__":
    pairs = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
    print(json.dumps([pair for pair in pairs if served(*pair, os.environ["CLUSTER_AUTHORITY"])]))
