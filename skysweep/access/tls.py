"""The certificate that the map shows to the network."""

import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from skysweep.access.links import shared_url
from skysweep.errors import InputError
from skysweep.services.certificates import authority, issue
from skysweep.services.process import write_private
from skysweep.settings import Settings


class Certificate(NamedTuple):
    file: Path
    key: Path | None
    fingerprint: str
    """SHA-256, as browsers show it."""


def certificate_for(settings: Settings) -> Certificate:
    """The user's own, or one that is made once for each address. Raises `InputError` if it is unusable."""
    file, key = settings.web.certificate or _kept(settings), settings.web.key
    try:
        # The empty password keeps OpenSSL from asking for one on the terminal.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, key, password="")
        leaf = x509.load_pem_x509_certificates(file.read_bytes())[0]
    except (ssl.SSLError, ValueError) as error:
        raise InputError(
            f"{file}: expected a PEM certificate, and its own key with no passphrase there or in web.key"
        ) from error
    except OSError as error:
        raise InputError(f"web.certificate or web.key cannot be read: {error.strerror}") from error
    return Certificate(file, key, leaf.fingerprint(hashes.SHA256()).hex(":").upper())


def _kept(settings: Settings) -> Path:
    """The authority's key is thrown away, so a device that trusts it trusts this one certificate alone."""
    host = str(urlsplit(shared_url(settings)).hostname)
    file = settings.data_dir / "tls" / f"{host}.pem"
    if not file.exists():
        file.parent.mkdir(0o700, exist_ok=True)
        issuer = authority(ec.generate_private_key(ec.SECP256R1()), f"Skysweep at {host}"[:64])
        server = issue(issuer, "Skysweep", [host])
        write_private(file.with_suffix(".crt"), issuer.certificate_pem)
        write_private(file, server.certificate_pem + server.key_pem)
    return file
