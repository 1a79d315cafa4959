"""Certificates and keys in the settings. They are held as text, so that other nodes need no files."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, SecretStr

_BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----[A-Za-z0-9+/=\s]+-----END \1-----")
_MAX_BYTES = 2**20


def _pem(value: str, kind: str) -> str:
    """The blocks of that kind in a PEM file, or in PEM text."""
    text = value
    if "-----BEGIN" not in value:
        try:
            with Path(value).expanduser().open("rb") as file:
                # Without its zeros, UTF-16 of ASCII is ASCII.
                text = file.read(_MAX_BYTES).replace(b"\0", b"").decode("latin-1")
        except OSError as error:
            raise ValueError(f"the file cannot be read: {error.strerror}") from None
    found = [each for each in _BLOCK.finditer(text) if not each[1].startswith("ENCRYPTED")]
    blocks = [each[0] for each in found if each[1].endswith(kind)]
    if not blocks:
        raise ValueError(f"expected a {kind.lower()} in PEM form, with no passphrase")
    return "".join(f"{line.strip()}\n" for block in blocks for line in block.splitlines() if line.strip())


Certificate = Annotated[str, AfterValidator(lambda value: _pem(value, "CERTIFICATE"))]
PrivateKey = Annotated[
    SecretStr, AfterValidator(lambda value: SecretStr(_pem(value.get_secret_value(), "PRIVATE KEY")))
]
