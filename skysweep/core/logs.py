"""Logs as one JSON object a line."""

import json
import logging
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

from pydantic import BaseModel, SecretStr

_FILE_BYTES = 10 * 2**20
_USUAL = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_URL_SECRETS = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=token=)[^&\s]+|(?<=Bearer )\S+")


def log_to(path: Path, settings: BaseModel) -> None:
    """Add a file to Skysweep's logging. Each `extra` becomes a field, and no secret setting is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(path, maxBytes=_FILE_BYTES, backupCount=1, encoding="utf-8")
    handler.setFormatter(_JsonFormatter(settings))
    logger = logging.getLogger("skysweep")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


class Redactor:
    """Takes secret settings, and credentials in URLs, out of a text."""

    def __init__(self, settings: BaseModel) -> None:
        self._secrets = list(filter(None, _secrets(settings)))

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _URL_SECRETS.sub("***", text)


class _JsonFormatter(logging.Formatter):
    def __init__(self, settings: BaseModel) -> None:
        super().__init__()
        self._redact = Redactor(settings)

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _USUAL},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps({name: self._hidden(value) for name, value in fields.items()})

    def _hidden(self, value: object) -> object:
        return value if isinstance(value, int | float) else self._redact(str(value))


def _secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | list | tuple):  # A model gives pairs of name and value.
        for each in value:
            yield from _secrets(each)
