"""A webhook receiver and a TAK server, on loopback."""

import base64
import hashlib
import hmac
import json
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer, UDPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

KEY = b"thirty-two bytes of test secret!"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class Hook(ThreadingHTTPServer):
    """Answers `status` to what is signed rightly, and records each try."""

    def __init__(self, status=204):
        super().__init__(("127.0.0.1", 0), _HookHandler)
        self.status, self.tries, self.location = status, [], ""
        self.setting = {"url": f"http://127.0.0.1:{self.server_port}/hook?key=private", "secret": SECRET}

    @property
    def accepted(self):
        return [body for status, _, body in self.tries if status == 204]

    @property
    def heard(self):
        return [(body["type"].removeprefix("incident."), body["data"]["id"]) for body in self.accepted]


class _HookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        name, stamp, signature = (
            self.headers[f"webhook-{each}"] for each in ("id", "timestamp", "signature")
        )
        digest = hmac.new(KEY, f"{name}.{stamp}.{body.decode()}".encode(), hashlib.sha256).digest()
        is_signed = (
            signature == f"v1,{base64.b64encode(digest).decode()}" and abs(time.time() - int(stamp)) < 60
        )
        status = self.server.status if is_signed else 401
        self.server.tries.append((status, name, json.loads(body)))
        self.send_response(status)
        self.send_header("location", self.server.location)
        self.end_headers()

    def log_message(self, *_):
        pass


class Tak(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _TakHandler)
        self.tls, self.events, self.links = tls, [], []
        self.url = f"{'tls' if tls else 'tcp'}://127.0.0.1:{self.server_address[1]}"

    def drop(self):
        self.links.pop().shutdown(socket.SHUT_RDWR)


class _TakHandler(BaseRequestHandler):
    def handle(self):
        tls, pending = self.server.tls, b""
        with (
            suppress(OSError),
            tls.wrap_socket(self.request, server_side=True) if tls else self.request as link,
        ):
            self.server.links.append(link)
            link.sendall(b"<event/>" * 50_000)  # Other clients' traffic, which must be read.
            while received := link.recv(65536):
                *events, pending = (pending + received).split(b"</event>")
                self.server.events += [event + b"</event>" for event in events]


class UdpTak(UDPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), lambda request, *_: self.events.append(request[0]))
        self.events, self.url = [], f"udp://127.0.0.1:{self.server_address[1]}"


def make_certificate(folder, name):
    """A self-signed one, as NAME.crt, NAME.key and NAME.p12, whose password is `100%`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False).sign(
        key, hashes.SHA256()
    )
    pem, locked = serialization.Encoding.PEM, serialization.BestAvailableEncryption(b"100%")
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    (folder / f"{name}.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"", key, certificate, None, locked)
    )


def demanding_tls(folder):
    """For a server called `takserver`, which lets in only `skysweep`."""
    for name in "takserver", "skysweep", "stranger":
        make_certificate(folder, name)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "skysweep.crt")
    context.load_cert_chain(folder / "takserver.crt", folder / "takserver.key")
    context.verify_mode = ssl.CERT_REQUIRED
    return context
