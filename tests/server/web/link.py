"""A TCP relay on loopback that stands for a tablet's radio link."""

import socket
import threading
from contextlib import suppress


class Link:
    def __init__(self, server_port):
        self._server_port, self._sockets, self._state = server_port, [], "up"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._change("cut")

    def fall_silent(self):
        """Connections stay open, and carry nothing."""
        self._state = "silent"

    def mend(self):
        self._change("up")

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _change(self, state):
        self._state = state
        while self._sockets:
            with self._sockets.pop() as each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if self._state == "cut":
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [near, far]
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if self._state == "up":
                    sink.sendall(data)
            if self._state == "up":
                sink.shutdown(socket.SHUT_WR)
