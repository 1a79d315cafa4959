"""Errors that a user can act on. The command line prints each as one line."""

from typing import NoReturn


class SkysweepError(Exception):
    """Something the user can put right; the message names the cause."""


class InputError(SkysweepError):
    """A file, message or value that cannot be used."""


class ServiceError(SkysweepError):
    """A service that is missing, cannot start or cannot be reached."""


class ConflictError(InputError):
    """A valid request that conflicts with what is stored."""


class MissingError(InputError):
    """A request for something that does not exist."""


def raise_error(error: Exception) -> NoReturn:
    """An `on_error` callback for callers that cannot go on past a bad file."""
    raise error
