"""A local Mosquitto, the MQTT broker that DJI's controllers report to."""

import getpass
import hashlib
import secrets
import signal
from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skysweep.core.files import write_private
from skysweep.core.process import Server, claim_port, is_listening
from skysweep.core.programs import Program
from skysweep.core.settings.sources import SourceSettings

MOSQUITTO = Program("Mosquitto", "mosquitto", "mosquitto", "2.0.20", "2.1", "-h", "version ", folder="sbin")

_MAX_PACKET_BYTES = 256 * 2**10
_HASH_ROUNDS = 101


class Account(NamedTuple):
    """A password, and the topics that it opens."""

    password: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]


class Mosquitto:
    """Runs the broker, which lets nobody connect without an account."""

    def __init__(self, folder: Path, log: Path, cache_dir: Path, listen: SourceSettings) -> None:
        executable = MOSQUITTO.fetch(cache_dir)
        self.host, self.port = str(listen.address), listen.mqtt_port
        claim_port(self.port, self.host, "the setting sources.mqtt_port")
        self._folder = folder
        self._accounts: Mapping[str, Account] | None = None
        lines = [
            f"user {getpass.getuser()}",  # As root it would become a user who cannot read these files.
            f"listener {self.port} {self.host}",
            "allow_anonymous false",
            "password_file passwords",
            "acl_file acl",
            f"max_packet_size {_MAX_PACKET_BYTES}",
            "log_type error",
            "log_type warning",
        ]
        folder.mkdir(0o700, parents=True, exist_ok=True)
        write_private(folder / "mosquitto.conf", "\n".join(lines) + "\n")
        is_ready = partial(is_listening, self.host, self.port)
        self._server = Server("Mosquitto", [executable, "-c", "mosquitto.conf"], log, is_ready, folder)

    def serve(self, accounts: Mapping[str, Account]) -> None:
        """Run with just these accounts, by user name. A client whose account has gone is disconnected."""
        changed = accounts != self._accounts
        if changed:
            self._write(accounts)
        if not self._server.running:
            self._server.start()
            self._server.wait_until_ready()
        elif changed:
            self._server.send_signal(signal.SIGHUP)
        self._accounts = accounts

    def stop(self) -> None:
        self._server.stop()

    def _write(self, accounts: Mapping[str, Account]) -> None:
        passwords = [f"{user}:{_hashed(account.password)}\n" for user, account in accounts.items()]
        rules = []
        for user, account in accounts.items():
            rules.append(f"user {user}\n")
            rules += [f"topic read {topic}\n" for topic in account.reads]
            rules += [f"topic write {topic}\n" for topic in account.writes]
        write_private(self._folder / "passwords", "".join(passwords))
        write_private(self._folder / "acl", "".join(rules))


def _hashed(password: str) -> str:
    """Hashes as `mosquitto_passwd` does, which is not used because it would show the password to `ps`."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _HASH_ROUNDS)
    return f"$7${_HASH_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"
