"""Errors that a user can act on. The command line prints each as one line."""


class SkysweepError(Exception):
    """Something the user can put right; the message names the cause."""


class InputError(SkysweepError):
    """A file, message or value that cannot be used."""


class ServiceError(SkysweepError):
    """A service that is missing, cannot start or cannot be reached."""


class ConflictError(InputError):
    """A sound request that is at odds with what is stored."""


class MissingError(InputError):
    """A request for something that does not exist."""
