"""How commands report, stop and reach a running operation."""

import logging
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click
from tqdm import tqdm

from skysweep.core.errors import InputError, SkysweepError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from skysweep.footage.card import Unread
    from skysweep.server.startup.stack import Stack

_WATCH_EVERY_S = 2


def call(options: dict[str, Any], method: str, route: str, body: object = None, **request: Any) -> Any:
    """Call the API of the operation that the values of `operation_options` name."""
    from skysweep.core.settings import load_settings
    from skysweep.server.client import call_api

    return call_api(load_settings(**options), method, route, body, **request)


def show_notices() -> None:
    """Print the library's notices, such as a download, on standard error."""
    logger = logging.getLogger("skysweep")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)


class Failures:
    """Prints each bad file's line as it comes; the command goes on, and exits with 1 at its end."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, error: SkysweepError) -> None:
        self.count += 1
        tqdm.write(f"Error: {error}", file=sys.stderr)

    def unread(self, files: "Iterable[Unread]") -> None:
        """Report files that were not read. One is no failure if another copy of its footage is analysed."""
        for file in files:
            if file.has_twin:
                tqdm.write(f"Not analysed: {click.format_filename(file.path)}: {file.reason}", sys.stderr)
            else:
                self(InputError(f"{file.path}: {file.reason}"))

    def exit(self) -> NoReturn:
        raise click.exceptions.Exit(1 if self.count else 0)


def interrupt_on_signals() -> None:
    """Make `kill` and a closed terminal act as Ctrl-C, and let only the first of them interrupt."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` asks for it to be ignored.
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """For a server, Ctrl-C is the ordinary way to end."""
    show_notices()
    interrupt_on_signals()
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)


def watch(stack: "Stack", jobs: "Iterable[Future[None]]" = ()) -> NoReturn:
    """Keep the servers running until Ctrl-C, or until one of `jobs` fails."""
    from skysweep.core.background import repeating

    def revive() -> float:
        stack.revive()
        return _WATCH_EVERY_S

    with repeating("Keeping the servers running", revive):
        while True:
            time.sleep(_WATCH_EVERY_S)
            for job in jobs:
                if job.done():
                    job.result()


def show_qr_code(link: str) -> None:
    """Print the link as a QR code, but only on a terminal, since a log file has no use for one."""
    import segno

    if sys.stdout.isatty():
        segno.make_qr(link).terminal(compact=True, border=2)
