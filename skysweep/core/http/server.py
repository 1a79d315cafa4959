"""An application served by a thread of this process."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from skysweep.core.process import claim_port


class _Uvicorn(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """An event stream never ends by itself, and uvicorn would cancel it with a stack trace."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


@contextmanager
def serve_in_thread(
    app: ASGIApp,
    host: str,
    port: int,
    chosen_by: str,
    max_connections: int = 1000,
    certificate: Path | None = None,
) -> Iterator[None]:
    """Listen until the block ends. Given `certificate`, a PEM file that also holds the key, use only TLS."""
    claim_port(port, host, chosen_by)
    config = uvicorn.Config(
        app,
        access_log=False,  # Sign-in links and drones' addresses hold secrets.
        log_level="error",
        limit_concurrency=max_connections,
        timeout_graceful_shutdown=5,
        proxy_headers=False,
        ssl_certfile=certificate,
    )
    config.load()
    server = _Uvicorn(config)
    with socket.create_server((host, port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
