"""Errors that a user can act on. The command line prints each as one line."""


class SkysweepError(Exception):
    """Something the user can put right; the message names the cause."""


class InputError(SkysweepError):
    """A file, message or value that cannot be used."""


class ServiceError(SkysweepError):
    """A service that is missing, cannot start or cannot be reached."""
