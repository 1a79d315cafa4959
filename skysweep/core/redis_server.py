"""A local Redis server."""

import secrets
from pathlib import Path
from urllib.parse import urlencode

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from skysweep.core.disk import free_bytes
from skysweep.core.files import write_private
from skysweep.core.membership import Member
from skysweep.core.process import LOOPBACK, Server, claim_port
from skysweep.core.programs import Program

REDIS = Program("Redis", "redis-server", "redis-server", "7.0.0", "9", "--version", "v=")
_LEAST_FREE_BYTES = 2**20


def local_redis(
    data_dir: Path, cache_dir: Path, durable: bool = True, member: Member | None = None
) -> tuple[Server, str]:
    """The server, not yet started, and its URL. If `durable`, each write is on disk before its reply."""
    executable, host = REDIS.fetch(cache_dir), member.host if member else LOOPBACK
    folder, port, password = data_dir / "redis", claim_port(host=host), secrets.token_hex(24)
    folder.mkdir(0o700, exist_ok=True)
    lines = [f"bind {host}", f"requirepass {password}", 'save ""']
    if durable:
        lines += ["appendonly yes", "appendfsync always"]
    if member is None:
        lines += [f"port {port}"]
        url = f"redis://:{password}@{host}:{port}/0"
    else:
        tls = member.write_tls(folder)
        lines += ["port 0", f"tls-port {port}", "tls-auth-clients no"]
        lines += [f"tls-cert-file {tls.certificate.name}", f"tls-key-file {tls.key.name}"]
        trust = urlencode({"ssl_ca_data": member.authority.certificate_pem})
        url = f"rediss://:{password}@{host}:{port}/0?{trust}"
    write_private(folder / "redis.conf", "\n".join(lines) + "\n")

    def is_ready() -> bool:
        try:
            with Redis.from_url(url, socket_timeout=1, retry=Retry(NoBackoff(), 0)) as redis:
                return bool(redis.ping())
        except RedisError:
            return False

    def options() -> list[str]:
        """With `always`, Redis ends at a write that fails. With `everysec` it goes on answering reads."""
        return ["--appendfsync", "everysec"] if durable and free_bytes(folder) < _LEAST_FREE_BYTES else []

    command = [executable, folder / "redis.conf"]
    return Server("Redis", command, data_dir / "logs/redis.log", is_ready, folder, options=options), url


def restore_durability(redis: Redis, data_dir: Path) -> None:
    """Make a local server that was started on a full disk sync every write again, once there is room."""
    if free_bytes(data_dir) >= _LEAST_FREE_BYTES:
        redis.config_set("appendfsync", "always")
