"""The certificate that the map shows to the network."""

import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from skysweep.core.certificates import authority, issue
from skysweep.core.errors import InputError
from skysweep.core.files import write_private
from skysweep.core.settings import Settings
from skysweep.server.access.links import shared_url


class Certificate(NamedTuple):
    file: Path
    """The file also holds the private key."""
    fingerprint: str
    """The SHA-256 fingerprint, written as browsers show it."""


def certificate_for(settings: Settings) -> Certificate:
    """The user's own, or one that is made once for each address. Raises `InputError` if it is unusable."""
    web, folder = settings.web, settings.data_dir / "tls"
    folder.mkdir(0o700, exist_ok=True)
    if web.certificate and web.key:
        write_private(file := folder / "own.pem", web.certificate + web.key.get_secret_value())
        problem = "the setting web.key is not the key of the first certificate in web.certificate"
    else:
        file = _kept(folder, str(urlsplit(shared_url(settings)).hostname))
        problem = f"{file} is damaged: delete it to get a new certificate"
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file)
        leaf = x509.load_pem_x509_certificate(file.read_bytes())
    except (ssl.SSLError, ValueError) as error:
        raise InputError(problem) from error
    return Certificate(file, leaf.fingerprint(hashes.SHA256()).hex(":").upper())


def _kept(folder: Path, host: str) -> Path:
    """The authority's key is thrown away, so a device that trusts it trusts this one certificate alone."""
    if not (file := folder / f"{host}.pem").exists():
        issuer = authority(ec.generate_private_key(ec.SECP256R1()), f"Skysweep at {host}"[:64])
        server = issue(issuer, "Skysweep", [host])
        write_private(file.with_suffix(".crt"), issuer.certificate_pem)
        write_private(file, server.certificate_pem + server.key_pem)
    return file
