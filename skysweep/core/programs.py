"""Finds the programs that Skysweep runs, and fetches missing ones into the user's cache."""

import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from skysweep.core.errors import ServiceError
from skysweep.core.process import error_line

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """A folder in the cache. It counts as absent until its installation has finished."""

    title: str
    folder_name: str
    """This changes with the version, so that an upgrade fetches again."""
    install: Callable[[Path], None]
    is_current: Callable[[Path], bool] = lambda folder: True
    """For a folder whose name holds no version: whether what an earlier Skysweep fetched will still do."""

    def find(self, cache_dir: Path) -> Path | None:
        folder = cache_dir / self.folder_name
        return folder if (folder / ".complete").exists() and self.is_current(folder) else None

    def fetch(self, cache_dir: Path) -> Path:
        """Return the folder, after installing it if it is absent."""
        if found := self.find(cache_dir):
            return found
        folder = cache_dir / self.folder_name
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(cache_dir / f"{self.folder_name}.lock"):
            if not self.find(cache_dir):
                logger.info("Fetching %s into %s", self.title, folder)
                shutil.rmtree(folder, ignore_errors=True)
                try:
                    self.install(folder)
                except ServiceError as error:
                    raise ServiceError(
                        f"{self.title} could not be fetched ({error}): "
                        "run `skysweep doctor --fetch` while online"
                    ) from error
                (folder / ".complete").touch()
        return folder


@dataclass(frozen=True)
class Program:
    """A program that is taken from `PATH` if its version is within the bounds, or else from conda-forge."""

    title: str
    command: str
    package: str
    """Its name on conda-forge."""
    oldest: str
    """The oldest version that is accepted, which `make test-floors` tests."""
    below: str
    """The next version that may break what Skysweep does with it."""
    version_flag: str | None = None
    """The option that prints its version, or None for a program that is never taken from `PATH`."""
    version_prefix: str = ""
    """What it prints just before its version."""
    folder: str = "bin"

    def find(self, cache_dir: Path) -> Path | None:
        if (on_path := shutil.which(self.command)) and self._accepts(self._reported_version(on_path)):
            return Path(on_path)
        folder = self._download.find(cache_dir)
        return folder and folder / self.folder / self.command

    def fetch(self, cache_dir: Path) -> Path:
        """Return the executable, after installing it if it is absent."""
        return self.find(cache_dir) or self._download.fetch(cache_dir) / self.folder / self.command

    @property
    def _download(self) -> Download:
        install = partial(install_conda, [f"{self.package} >={self.oldest},<{self.below}"])
        return Download(self.title, self.command, install, self._is_current)

    def _is_current(self, folder: Path) -> bool:
        installed = (record.stem.rsplit("-", 2) for record in folder.glob("conda-meta/*.json"))
        return any(name == self.package and self._accepts(version) for name, version, _ in installed)

    def _accepts(self, version: str) -> bool:
        return _numbers(self.oldest) <= _numbers(version) < _numbers(self.below)

    def _reported_version(self, executable: str) -> str:
        """The version that `executable` prints, or an empty string if none is found."""
        if self.version_flag is None:
            return ""
        reply = subprocess.run(
            [executable, self.version_flag], capture_output=True, text=True, errors="replace"
        )
        version = re.search(re.escape(self.version_prefix) + r"(\d[\d.]*)", reply.stdout + reply.stderr)
        return version[1] if version else ""


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)]


def install_conda(packages: Sequence[str], prefix: Path) -> None:
    """Install packages from conda-forge, with no need for root or conda."""
    run_tool([sys.executable, "-P", Path(__file__).with_name("conda_install.py"), prefix, *packages])


def run_tool(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> None:
    """Run a set-up step; a failure raises `ServiceError` with its first line about an error."""
    reply = subprocess.run(
        command,
        env={**os.environ, **(environment or {})},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if reply.returncode:
        raise ServiceError(f"{Path(command[0]).name}: {error_line(reply.stderr + reply.stdout)}")


def require_fleet_extra() -> None:
    """Raise `ServiceError` unless the Kafka and Triton clients are installed."""
    if not all(map(find_spec, ("aiokafka", "tritonclient"))):
        raise ServiceError("the fleet profile needs its extra: run `pip install '.[fleet]'` in the checkout")
