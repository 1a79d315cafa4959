"""A local Redis server."""

import secrets
from pathlib import Path

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from skysweep.services.process import LOOPBACK, Server, claim_port, write_private
from skysweep.services.programs import Program

REDIS = Program("Redis", "redis-server", "redis-server >=7", "--version", r"v=(\d+)", oldest_major=7)


def local_redis(data_dir: Path, cache_dir: Path, durable: bool = True) -> tuple[Server, str]:
    """The server, not yet started, and its URL. If `durable`, each write is on disk before its reply."""
    executable = REDIS.fetch(cache_dir)
    folder, port, password = data_dir / "redis", claim_port(), secrets.token_hex(24)
    folder.mkdir(0o700, exist_ok=True)
    lines = [f"bind {LOOPBACK}", f"port {port}", f"requirepass {password}", 'save ""']
    if durable:
        lines += ["appendonly yes", "appendfsync always"]
    write_private(folder / "redis.conf", "\n".join(lines) + "\n")

    def is_ready() -> bool:
        try:
            with Redis(
                LOOPBACK, port, password=password, socket_timeout=1, retry=Retry(NoBackoff(), 0)
            ) as redis:
                return bool(redis.ping())
        except RedisError:
            return False

    server = Server(
        "Redis", [executable, folder / "redis.conf"], data_dir / "logs/redis.log", is_ready, folder
    )
    return server, f"redis://:{password}@{LOOPBACK}:{port}/0"
