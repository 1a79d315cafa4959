"""Options and reporting that several commands share."""

import logging
import signal
import sys
import time
import zoneinfo
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar

import click
from tqdm import tqdm

from skysweep.core.errors import InputError, SkysweepError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from skysweep.footage.card import Unread
    from skysweep.server.startup.stack import Stack

F = TypeVar("F", bound=Callable[..., object])

_WATCH_EVERY_S = 2

path_type = click.Path(path_type=Path, readable=False)

config_option = click.option("--config", type=path_type, metavar="FILE", help="A YAML file of settings.")
profile_option = click.option(
    "--profile", type=click.Choice(["embedded", "fleet"]), help="[default: embedded]"
)
data_dir_option = click.option("--data-dir", type=path_type, metavar="DIR", help="The operation's folder.")
port_option = click.option("--port", type=int, metavar="N", help="Of the map and API.  [default: 8080]")
zone_option = click.option(
    "--time-zone",
    metavar="ZONE",
    callback=lambda _context, _parameter, name: name and _checked_zone(name),
    help="Where the drones fly, such as Europe/Zagreb: for their clocks, and for reports.",
)
map_option = click.option(
    "--map",
    "maps",
    multiple=True,
    type=path_type,
    metavar="FILE",
    callback=lambda _context, _parameter, files: {"files": list(files)} if files else None,
    help="A base map, as MBTiles or PMTiles. Give it again for more.",
)


def _checked_zone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise InputError(f"--time-zone: {name!r} is not an IANA name, such as Europe/Zagreb")
    return name


def server_options(command: F) -> F:
    """Add the options that `up` and `demo` share."""
    return profile_option(config_option(port_option(data_dir_option(map_option(command)))))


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
